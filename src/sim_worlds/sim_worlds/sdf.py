"""Builders of SDF elements. A pose is x, y, z in m, optionally with roll, pitch, yaw in rad."""

import re
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

Vector = Sequence[float]
Fields = dict[str, Any]
"""Child elements by tag. A value is the child's text, or a nested `Fields`."""

X_AXIS, Y_AXIS, Z_AXIS = (1, 0, 0), (0, 1, 0), (0, 0, 1)
ORIGIN = (0.0, 0.0, 0.0)
MAX_FRICTION = 100.0
"""A contact uses the lower coefficient of its two surfaces, so the other surface decides."""


def make_element(
    tag: str, attributes: dict[str, str] | None = None, /, *children: Element, **fields: Any
) -> Element:
    """Make an element that contains one child per entry of `fields`, followed by `children`."""
    parent = Element(tag, attributes or {})
    for name, value in fields.items():
        if isinstance(value, dict):
            parent.append(make_element(name, **value))
        else:
            parent.append(child := Element(name))
            child.text = _format_value(value)
    parent.extend(children)
    return parent


def make_repeated(**fields: Sequence[Any]) -> list[Element]:
    """Make one element per value, with the keyword as its tag."""
    return [
        make_element("", **{tag: value})[0] for tag, values in fields.items() for value in values
    ]


def make_model(name: str, /, *children: Element, **fields: Any) -> Element:
    return make_element("model", {"name": name}, *children, **fields)


def make_static_model(name: str, *children: Element) -> Element:
    """Make an immovable model with a single link that contains `children`."""
    return make_model(name, make_element("link", {"name": name}, *children), static=True)


def pad_pose(pose: Vector) -> tuple[float, ...]:
    """Extend `pose` to six values with zero rotations."""
    return (*pose, 0.0, 0.0, 0.0)[:6]


def make_box(*size: float) -> Fields:
    return {"box": {"size": size}}


def make_cylinder(radius: float, length: float) -> Fields:
    return {"cylinder": {"radius": radius, "length": length}}


def make_sphere(radius: float) -> Fields:
    return {"sphere": {"radius": radius}}


def make_plane(size_x: float, size_y: float) -> Fields:
    return {"plane": {"normal": Z_AXIS, "size": (size_x, size_y)}}


def make_material(red: float, green: float, blue: float) -> Fields:
    return dict.fromkeys(("ambient", "diffuse"), (red, green, blue, 1))


def make_visual(name: str, geometry: Fields, material: Fields, pose: Vector = ORIGIN) -> Element:
    fields = {"pose": pad_pose(pose), "geometry": geometry, "material": material}
    return make_element("visual", {"name": name}, **fields)


def make_collision(
    name: str, geometry: Fields, pose: Vector = ORIGIN, mu: float = 0.0, **friction: Any
) -> Element:
    """Make a collision shape with friction coefficient `mu` and further ODE `friction` fields."""
    surface = {"friction": {"ode": {"mu": mu, "mu2": mu, **friction}}}
    fields = {"pose": pad_pose(pose), "geometry": geometry, "surface": surface}
    return make_element("collision", {"name": f"{name}_contact"}, **fields)


def make_solid(
    name: str, geometry: Fields, material: Fields, pose: Vector, mu: float = 0.0
) -> tuple[Element, Element]:
    """Make a visual and a collision shape with the same geometry."""
    return make_visual(name, geometry, material, pose), make_collision(name, geometry, pose, mu)


def make_link(
    name: str, pose: Vector, mass: float, inertia: Vector, *parts: Element, centre: Vector = ORIGIN
) -> Element:
    """Make a link of `mass` kg with principal moments `inertia` (kg m²) about `centre`."""
    moments = dict(zip(("ixx", "iyy", "izz"), inertia, strict=True))
    inertial = {"pose": pad_pose(centre), "mass": mass, "inertia": moments}
    return make_element("link", {"name": name}, *parts, pose=pad_pose(pose), inertial=inertial)


def make_dummy_link(name: str, pose: Vector, reference_mass: float, *parts: Element) -> Element:
    """Make a link between two joints, with a mass that is negligible against `reference_mass`."""
    mass = reference_mass * 1e-4
    return make_link(name, pose, mass, [mass * 0.01] * 3, *parts)


def make_joint(
    name: str, joint_type: str, parent: str, child: str, axis: Fields | Vector, **fields: Any
) -> Element:
    """Make a joint at the origin of `child`, with `axis` in the frame of `child`."""
    axis = axis if isinstance(axis, dict) else {"xyz": axis}
    attributes = {"name": name, "type": joint_type}
    return make_element("joint", attributes, parent=parent, child=child, axis=axis, **fields)


def make_sensor(name: str, sensor_type: str, topic: str, rate_hz: float, **fields: Any) -> Element:
    attributes = {"name": name, "type": sensor_type}
    return make_element("sensor", attributes, topic=topic, update_rate=rate_hz, **fields)


def make_mono_camera(width: int, height: int, fov: float, near: float, far: float) -> Fields:
    """Make a sensor's `camera` field. Anti-aliasing is off because it is slow without a GPU."""
    image = {"width": width, "height": height, "format": "L8", "anti_aliasing": 0}
    return {"horizontal_fov": fov, "image": image, "clip": {"near": near, "far": far}}


def make_system(name: str, /, *children: Element, **fields: Any) -> Element:
    """Make the plugin element of a stock Gazebo system, such as `DiffDrive`."""
    stem = "forcetorque" if name == "ForceTorque" else "-".join(re.findall("[A-Z][a-z]+", name))
    attributes = {"filename": f"gz-sim-{stem.lower()}-system", "name": f"gz::sim::systems::{name}"}
    return make_element("plugin", attributes, *children, **fields)


def _format_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Sequence):
        return " ".join(map(_format_value, value))
    return f"{value:.12g}"
