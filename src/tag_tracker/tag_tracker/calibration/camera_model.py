"""Camera intrinsics, the camera's pose above the arena, and their file formats."""

import math
import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from xml.etree import ElementTree

import numpy as np

from ethobot_core.config import yaml_loader
from ethobot_core.errors import InputError
from ethobot_core.io.files import read_text
from ethobot_core.settings import FieldConstraints
from ethobot_core.types import Floats
from tag_tracker.calibration.distortion import Lens
from tag_tracker.detection.family import TAG_COUNT

CAMERA_FILE = "camera.yaml"
ARENA_FILE = "arena.yaml"
MAX_SIDE_PX = 16_384

_COEFFICIENT_COUNTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4, "fisheye": 4}
_TAG_ID = FieldConstraints("", "", 0, TAG_COUNT - 1)
_POSITION = FieldConstraints("", "m", -30, 30)
_KALIBR_MODELS = {"radtan": "plumb_bob", "none": "plumb_bob", "equi": "equidistant"}
_IMAGE_SIDE = FieldConstraints("", "px", 1, MAX_SIDE_PX)
_MATRIX = FieldConstraints("", length=(9, 9))
_VECTOR = FieldConstraints("", length=(0, 14))


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, with OpenCV's distortion coefficients and pixel convention."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    is_fisheye: bool = False

    def __post_init__(self) -> None:
        if not (self.fx > 0 and self.fy > 0):
            raise InputError(
                f"the focal length is {min(self.fx, self.fy):g}; an all-zero camera_matrix means "
                "an uncalibrated camera, so run `ethobot calibrate camera`"
            )
        if not (0 < self.cx < self.width and 0 < self.cy < self.height):
            raise InputError(
                f"the principal point ({self.cx:g}, {self.cy:g}) is outside the image size "
                f"{self.width} x {self.height}; camera_matrix is for another size, or transposed"
            )
        count = _COEFFICIENT_COUNTS[self.distortion_model]
        if any(self.distortion[count:]):
            raise InputError(f"only the first {count} distortion coefficients may be non-zero")

    @classmethod
    def from_field_of_view(cls, width: int, height: int, horizontal_fov: float) -> Self:
        """Return a centred pinhole camera without distortion; `horizontal_fov` is in rad."""
        focal_length = width / 2 / math.tan(horizontal_fov / 2)
        return cls(width, height, focal_length, focal_length, (width - 1) / 2, (height - 1) / 2)

    @property
    def distortion_model(self) -> str:
        """The model's name in `sensor_msgs/CameraInfo`."""
        if self.is_fisheye:
            return "equidistant"
        return "rational_polynomial" if len(self.distortion) > 5 else "plumb_bob"

    @cached_property
    def lens(self) -> Lens:
        terms = list(map(float, self.distortion[: _COEFFICIENT_COUNTS[self.distortion_model]]))
        if self.is_fisheye:
            terms = [*terms[:2], 0.0, 0.0, *terms[2:]]
        fx, fy, cx, cy = map(float, (self.fx, self.fy, self.cx, self.cy))
        return Lens(fx, fy, cx, cy, self.is_fisheye, *terms)

    @property
    def matrix(self) -> Floats:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def check_size(self, shape: tuple[int, ...]) -> None:
        """Reject an image of another size: it may be cropped, so the matrix cannot be rescaled."""
        if shape[:2] != (self.height, self.width):
            raise InputError(
                f"the image size is {shape[1]} x {shape[0]}, but the calibration is for "
                f"{self.width} x {self.height}; change the camera's resolution, or recalibrate"
            )


@dataclass(frozen=True)
class CameraPose:
    """The pose of the optical frame (x right, y down, z forward) in the `map` frame."""

    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    """A quaternion (x, y, z, w). The default points straight down, with map x right and y up."""
    references: tuple[tuple[int, float, float], ...] = ()
    """The id, x and y (m) of each reference tag, as measured with this pose."""

    def __post_init__(self) -> None:
        if not self.position[2] > 0:
            raise InputError(f"position: z is {self.position[2]:g}; the camera must be above 0")
        if not math.isclose(norm := math.hypot(*self.orientation), 1, abs_tol=0.01):
            raise InputError(f"orientation: expected a unit quaternion [x, y, z, w]; norm {norm:g}")
        if not self.rotation[2, 2] < 0:
            raise InputError("orientation: the camera's optical axis (z) must point downwards")

    @cached_property
    def rotation(self) -> Floats:
        """The rotation matrix from the optical frame to `map`."""
        *axis, w = np.divide(self.orientation, math.hypot(*self.orientation))
        skew = np.cross(np.eye(3), axis)
        return np.ascontiguousarray(np.eye(3) + 2 * w * skew + 2 * skew @ skew)

    @cached_property
    def origin(self) -> Floats:
        return np.array(self.position, dtype=np.float64)


def read_camera(path: Path) -> Camera:
    """Read a calibration of ROS, OpenCV's `FileStorage` or Kalibr, or an echoed `CameraInfo`."""
    text = read_text(path, yaml_loader.MAX_YAML_BYTES).lstrip()
    if text.startswith("<"):
        content = _parse_xml(text, path)
    else:
        # OpenCV's `%YAML:1.0` header is not valid YAML.
        text = re.sub(r"^%YAML.*", "", "\n".join(text.splitlines()))
        content = yaml_loader.parse_yaml(_get_first_document(text), str(path))
    with yaml_loader.open_document(content, path) as entries:
        return _parse_camera(_convert_kalibr_entries(_normalize_keys(entries)))


def write_camera(camera: Camera, path: Path) -> None:
    """Write `camera` in the YAML format of ROS camera drivers."""
    count = _COEFFICIENT_COUNTS[camera.distortion_model]
    coefficients = (*camera.distortion, *[0] * count)[:count]
    content = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_name": "camera",
        "camera_matrix": _serialize_matrix(camera.matrix),
        "distortion_model": camera.distortion_model,
        "distortion_coefficients": _serialize_matrix(np.array([coefficients])),
        "rectification_matrix": _serialize_matrix(np.eye(3)),
        "projection_matrix": _serialize_matrix(camera.matrix @ np.eye(3, 4)),
    }
    yaml_loader.write_yaml(content, path)


def read_camera_pose(path: Path) -> CameraPose:
    """Read a file written by `ethobot calibrate arena`."""
    types = typing.get_type_hints(CameraPose)
    with yaml_loader.open_yaml(path) as entries:
        raw = {yaml_loader.normalize_key(key): value for key, value in entries.items()}
        if "position" not in raw or raw.keys() - types.keys():
            raise InputError(
                "expected the keys `position` and `orientation` from `ethobot calibrate arena`; "
                f"found {', '.join(raw)}"
            )
        positions = raw.pop("references", None) or {}
        if not isinstance(positions, dict):
            raise InputError("references: expected indented lines of `ID: [X, Y]`")
        references = tuple(parse_reference("references", *item) for item in positions.items())
        values = {key: _VECTOR.parse_value(key, types[key], raw[key]) for key in raw}
        return CameraPose(**values, references=references)


def parse_reference(source: str, key: Any, value: Any) -> tuple[int, float, float]:
    """Parse a reference tag's id and centre (m). Raise an `InputError` that names `source`."""
    tag_id = _TAG_ID.parse_value(f"{source}: id", int, key)
    x, y = _POSITION.parse_value(f"{source}: tag {key}", tuple[float, float], value)
    return tag_id, x, y


def write_camera_pose(pose: CameraPose, path: Path) -> None:
    """Write `pose` in the format that `read_camera_pose` reads."""
    orientation = [float(value) for value in pose.orientation]
    references = {tag_id: [x, y] for tag_id, x, y in pose.references}
    content = {"position": pose.origin.tolist(), "orientation": orientation}
    yaml_loader.write_yaml(content | {"references": references} if references else content, path)


def _parse_xml(text: str, path: Path) -> dict[str, Any]:
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not valid XML: {error}") from None
    return {node.tag: ",".join(node.findtext("data", node.text or "").split()) for node in root}


def _get_first_document(text: str) -> str:
    """Drop all but the first YAML document; `ros2 topic echo` ends each message with `---`."""
    first_key = re.search(r"(?m)^[^#\n]*:", text)
    separator = re.compile(r"(?m)^---\s*$").search(text, first_key.end() if first_key else 0)
    return text[: separator.start()] if separator else text


def _convert_kalibr_entries(content: dict[str, Any]) -> dict[str, Any]:
    """Translate a Kalibr camera chain to ROS's keys. Other content is returned unchanged."""
    names = [key for key in content if re.fullmatch(r"cam\d+", key)]
    if len(names) > 1:
        raise InputError(f"the file has the cameras {', '.join(names)}; keep only the overhead one")
    if names and isinstance(content[names[0]], dict):
        content = _normalize_keys(content[names[0]])
    if "intrinsics" not in content:
        return content
    if (camera_model := str(content.get("cameramodel", "pinhole"))).casefold() != "pinhole":
        raise InputError(f"camera_model: `{camera_model}` is not supported; expected pinhole")
    intrinsics_type = tuple[float, float, float, float]
    fx, fy, cx, cy = _VECTOR.parse_value("intrinsics", intrinsics_type, content["intrinsics"])
    model = str(content.get("distortionmodel", "none")).casefold()
    return content | {
        "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
        "d": content.get("distortioncoeffs", []),
        "distortionmodel": _KALIBR_MODELS.get(model, model),
    }


def _flatten_matrix(value: Any) -> Any:
    """Accept a matrix as a flat list or a list of rows, by itself or under `data`."""
    value = value.get("data") if isinstance(value, dict) else value
    if isinstance(value, list) and all(isinstance(row, list) for row in value):
        return [element for row in value for element in row]
    return value


def _parse_camera(content: Mapping[str, Any]) -> Camera:
    def parse_entry(constraints: FieldConstraints, value_type: Any, *aliases: str) -> Any:
        for key in map(_normalize_key, aliases):
            if key in content:
                value = _flatten_matrix(content[key])
                return constraints.parse_value(aliases[0], value_type, value)
        raise InputError(f"`{aliases[0]}` is missing; expected a ROS, OpenCV or Kalibr file")

    floats = tuple[float, ...]
    fx, _, cx, _, fy, cy, *_ = parse_entry(_MATRIX, floats, "camera_matrix", "k", "mtx")
    distortion_keys = "distortion_coefficients", "dist_coeffs", "dist_coeff", "dist", "d"
    distortion = parse_entry(_VECTOR, floats, *distortion_keys)
    model = str(content.get("distortionmodel") or "plumb_bob").casefold()
    if model not in _COEFFICIENT_COUNTS:
        choices = ", ".join(_COEFFICIENT_COUNTS)
        raise InputError(f"distortion_model: `{model}` is not valid; expected one of {choices}")
    is_fisheye = model in ("equidistant", "fisheye") or content.get("fisheyemodel") == "1"
    if content.keys() & {"resolution", "imagesize"} and not content.keys() & {
        "imagewidth",
        "width",
    }:
        width, height = parse_entry(_IMAGE_SIDE, tuple[int, int], "resolution", "image_size")
    else:
        width = parse_entry(_IMAGE_SIDE, int, "image_width", "width")
        height = parse_entry(_IMAGE_SIDE, int, "image_height", "height")
    return Camera(width, height, fx, fy, cx, cy, distortion, is_fisheye)


def _normalize_keys(content: Mapping[str, Any]) -> dict[str, Any]:
    return {_normalize_key(key): value for key, value in content.items()}


def _normalize_key(key: str) -> str:
    """Make `cameraMatrix` and `camera_matrix` compare equal."""
    return yaml_loader.normalize_key(key).replace("_", "")


def _serialize_matrix(matrix: Floats) -> dict[str, Any]:
    rows, columns = matrix.shape
    return {"rows": rows, "cols": columns, "data": matrix.astype(float).ravel().tolist()}
