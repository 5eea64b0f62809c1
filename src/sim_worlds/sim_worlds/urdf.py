"""Convert a URDF of primitive shapes to SDF elements.

`gz sim` finds an included URDF only through GZ_SIM_RESOURCE_PATH, which a trial sets. A shipped
world must open without it.
"""

from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sim_worlds import sdf


def convert_urdf(text: str) -> Iterator[Element]:
    """Yield the links that have a mass, and their joints. Friction is Gazebo's `mu1` extension."""
    robot = ElementTree.fromstring(text)
    joints = {_find_attributes(joint, "child")["link"]: joint for joint in robot.findall("joint")}
    for link in robot.findall("link[inertial]"):
        name = link.attrib["name"]
        inertial = {
            "pose": _format_origin(link, "inertial/origin"),
            "mass": _find_attributes(link, "inertial/mass")["value"],
            "inertia": _find_attributes(link, "inertial/inertia"),
        }
        shapes = _convert_shapes(link, robot)
        yield (element := sdf.make_element("link", {"name": name}, *shapes, inertial=inertial))
        if (joint := joints.get(name)) is not None:
            parent = _find_attributes(joint, "parent")["link"]
            ElementTree.SubElement(element, "pose", relative_to=parent).text = _format_origin(joint)
            axis = {"xyz": "1 0 0", **_find_attributes(joint, "axis")}
            limit = {"limit": _find_attributes(joint, "limit")}
            joint_type = joint.attrib["type"].replace("continuous", "revolute")
            yield sdf.make_joint(joint.attrib["name"], joint_type, parent, name, axis | limit)


def _convert_shapes(link: Element, robot: Element) -> Iterator[Element]:
    mu = robot.findtext(f"gazebo[@reference='{link.attrib['name']}']/mu1", "1")
    for index, shape in enumerate([*link.findall("visual"), *link.findall("collision")]):
        (primitive,) = shape.findall("geometry/*")
        geometry = {primitive.tag: primitive.attrib}
        pose = tuple(map(float, _format_origin(shape).split()))
        if shape.tag == "collision":
            yield sdf.make_collision(f"shape_{index}", geometry, pose, float(mu))
        else:
            material = _find_attributes(shape, "material")["name"]
            rgba = _find_attributes(robot, f"material[@name='{material}']/color")["rgba"]
            colour = sdf.make_material(*map(float, rgba.split()[:3]))
            yield sdf.make_visual(f"shape_{index}", geometry, colour, pose)


def _format_origin(element: Element, path: str = "origin") -> str:
    origin = _find_attributes(element, path)
    return f"{origin.get('xyz', '0 0 0')} {origin.get('rpy', '0 0 0')}"


def _find_attributes(element: Element, path: str) -> dict[str, str]:
    child = element.find(path)
    return {} if child is None else child.attrib
