"""Resolution of coordinate frames, as TF does it. It serves both live topics and bags.

A transform is a row of x, y, z in m and the quaternion x, y, z, w. Stamps are in ns.
"""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ethobot_core.errors import InputError
from ethobot_core.messages import NANOSECONDS_PER_SECOND
from ethobot_core.types import Floats

TF_TOPIC, TF_STATIC_TOPIC = "/tf", "/tf_static"
TF_TYPE = "tf2_msgs/msg/TFMessage"
MAP_FRAME = "map"
MAX_TRANSFORM_AGE_NS = NANOSECONDS_PER_SECOND
"""A moving frame is unknown at times that are further than this from its nearest sample."""
_MIN_QUATERNION_NORM = 0.5
"""Motion capture systems report an occluded body with a zero or NaN quaternion."""
_MAX_LISTED_FRAMES = 20

Stamps: TypeAlias = NDArray[np.int64]


class FrameError(InputError):
    """No chain of transforms connects two frames."""


class _Link(NamedTuple):
    parent: str
    stamps: Stamps | None
    """Ascending, or None for a static transform."""
    transforms: Floats
    former_parent: str = ""
    """Set if the parent changed within the kept samples, which means two publishers."""


class TransformTree:
    """The transforms from each frame to its parent, over time.

    Args:
        max_sample_count: The number of samples to keep for each frame, or None for all.
    """

    def __init__(self, max_sample_count: int | None = None) -> None:
        self._links: dict[str, _Link] = {}
        self._max_sample_count = max_sample_count or sys.maxsize

    @property
    def frames(self) -> list[str]:
        """The names of all frames, sorted."""
        return sorted({*self._links, *(link.parent for link in self._links.values())})

    def add_transforms(
        self, parent: str, child: str, stamps: ArrayLike | None, transforms: ArrayLike
    ) -> bool:
        """Add poses of frame `child` in frame `parent`. Invalid ones are dropped.

        Args:
            parent: The parent frame.
            child: The child frame.
            stamps: The time of each transform, in any order, or None if the last is static.
            transforms: An array of shape (sample, 7).

        Returns:
            Whether any transform was valid.
        """
        rows = np.asarray(transforms, np.float64)
        is_valid = find_valid_transforms(rows)
        if parent == child or not is_valid.any():
            return False
        if stamps is None:
            self._links[child] = _Link(parent, None, rows[is_valid][-1:])
            return True
        times, rows = np.asarray(stamps, np.int64)[is_valid], rows[is_valid]
        old, former_parent = self._links.get(child), ""
        if old and old.parent != parent:
            former_parent = old.parent
        elif old and old.stamps is not None:
            times = np.concatenate([old.stamps, times])[-self._max_sample_count :]
            rows = np.concatenate([old.transforms, rows])[-self._max_sample_count :]
            former_parent = old.former_parent if len(times) < self._max_sample_count else ""
        order = np.argsort(times, kind="stable")
        self._links[child] = _Link(parent, times[order], rows[order], former_parent)
        return True

    def get_root(self, frame: str) -> str:
        """Return the topmost ancestor of `frame`, which is `frame` if it has no parent."""
        return self._get_ancestry(frame)[-1]

    def find_moving_frame(self, reference: str, frame: str) -> str | None:
        """Return the frame of the first non-static transform from `frame` to `reference`.

        Its stamps are the times at which the pose of `frame` was measured.

        Raises:
            FrameError: The frames are not connected.
        """
        upward, downward = self._find_path(reference, frame)
        moving = (name for name in (*upward, *downward) if self._links[name].stamps is not None)
        return next(moving, None)

    def get_stamps(self, frame: str) -> Stamps:
        """Return the ascending stamps of the non-static transform from `frame` to its parent."""
        stamps = self._links[frame].stamps
        assert stamps is not None
        return stamps

    def compute_matrices(self, reference: str, frame: str, stamps: ArrayLike) -> Floats:
        """Compute the pose of `frame` in `reference`, interpolating each transform on the way.

        Returns:
            Homogeneous matrices of shape (stamp, 4, 4), NaN where a transform is unknown.

        Raises:
            FrameError: The frames are not connected.
        """
        times = np.asarray(stamps, np.int64)
        upward, downward = self._find_path(reference, frame)
        matrices = np.broadcast_to(np.eye(4), (len(times), 4, 4))
        for name in upward:
            matrices = to_matrices(_interpolate_link(self._links[name], times)) @ matrices
        for name in downward:
            matrices = (
                _invert_matrices(to_matrices(_interpolate_link(self._links[name], times)))
                @ matrices
            )
        return matrices

    def _get_ancestry(self, frame: str) -> list[str]:
        ancestry = [frame]
        while link := self._links.get(ancestry[-1]):
            if link.former_parent:
                parents = " and ".join(sorted([link.parent, link.former_parent]))
                raise FrameError(f"TF frame `{ancestry[-1]}` has two parents, {parents}")
            if link.parent in ancestry:
                raise FrameError(f"TF has a cycle through the frames {format_frames(ancestry)}")
            ancestry.append(link.parent)
        return ancestry

    def _find_path(self, reference: str, frame: str) -> tuple[list[str], list[str]]:
        """Return the child frames of the links up from `frame`, and then down to `reference`."""
        upward, downward = self._get_ancestry(frame), self._get_ancestry(reference)
        if upward[-1] != downward[-1]:
            raise FrameError(
                f"TF cannot resolve frame `{frame}` in frame `{reference}`; "
                f"its frames are {format_frames(self.frames) or 'none'}"
            )
        return (
            [name for name in upward if name not in downward],
            [name for name in reversed(downward) if name not in upward],
        )


def normalize_frame_name(frame_id: str) -> str:
    """Remove the leading slash of a ROS 1 frame ID, as tf2 does."""
    return frame_id.removeprefix("/")


def get_transform_values(message: Any) -> tuple[Any, ...]:
    """Return the seven values of a Pose or Transform, which may be nested in `message`.

    Args:
        message: For example a PoseStamped, an Odometry or a TransformStamped, or a bag's columns.

    Raises:
        AttributeError: `message` has no pose.
    """
    while hasattr(message, "pose"):
        message = message.pose
    message = getattr(message, "transform", message)
    is_transform = hasattr(message, "translation")
    p = message.translation if is_transform else message.position
    q = message.rotation if is_transform else message.orientation
    return p.x, p.y, p.z, q.x, q.y, q.z, q.w


def find_valid_transforms(transforms: Floats) -> NDArray[np.bool_]:
    """Return, for each row, whether it is finite and has a usable quaternion."""
    has_rotation = np.abs(transforms[:, 3:]).sum(axis=1) > _MIN_QUATERNION_NORM
    return np.asarray(np.isfinite(transforms).all(axis=1) & has_rotation)


def to_matrices(transforms: Floats) -> Floats:
    """Convert valid or NaN transforms of shape (sample, 7) to homogeneous matrices."""
    quaternions = transforms[:, 3:] / np.linalg.norm(transforms[:, 3:], axis=1, keepdims=True)
    vector, scalar = quaternions[:, :3], quaternions[:, 3, None, None]
    cross_product = np.zeros((len(transforms), 3, 3))
    cross_product[:, (2, 0, 1), (1, 2, 0)] = vector
    cross_product[:, (1, 2, 0), (2, 0, 1)] = -vector
    matrices = np.tile(np.eye(4), (len(transforms), 1, 1))
    matrices[:, :3, :3] += 2 * (scalar * cross_product + cross_product @ cross_product)
    matrices[:, :3, 3] = transforms[:, :3]
    return matrices


def to_poses(matrices: Floats) -> Floats:
    """Convert homogeneous matrices to rows of x, y, z and the yaw of the x axis."""
    yaw = np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])
    return np.column_stack([matrices[:, :3, 3], yaw])


def _invert_matrices(matrices: Floats) -> Floats:
    inverses = matrices.copy()
    inverses[:, :3, :3] = matrices[:, :3, :3].transpose(0, 2, 1)
    inverses[:, :3, 3:] = -inverses[:, :3, :3] @ matrices[:, :3, 3:]
    return inverses


def _interpolate_link(link: _Link, times: Stamps) -> Floats:
    """Interpolate linearly, and hold the first and last samples. A static link gives one row."""
    if link.stamps is None:
        return link.transforms
    after = np.minimum(np.searchsorted(link.stamps, times), len(link.stamps) - 1)
    before = np.maximum(after - 1, 0)
    since, until = times - link.stamps[before], link.stamps[after] - times
    weight = np.where(until <= 0, 1.0, np.maximum(since, 0) / np.maximum(since + until, 1))[:, None]
    first, second = link.transforms[before], link.transforms[after]
    # q and -q are the same rotation; take the shorter arc.
    first[(first[:, 3:] * second[:, 3:]).sum(axis=1) < 0, 3:] *= -1
    transforms = (1 - weight) * first + weight * second
    transforms[np.minimum(np.abs(since), np.abs(until)) > MAX_TRANSFORM_AGE_NS] = np.nan
    return np.asarray(transforms)


def format_frames(frames: Iterable[str]) -> str:
    """Format frame names for an error message."""
    names = list(frames)
    return ", ".join(names[:_MAX_LISTED_FRAMES]) + (", ..." if names[_MAX_LISTED_FRAMES:] else "")
