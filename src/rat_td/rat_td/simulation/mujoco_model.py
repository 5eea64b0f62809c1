"""The MuJoCo model of the arena and its robots, built from the URDF."""

import functools
from typing import Any

import mujoco

from rat_td.channels import get_rat_name
from rat_td.rig import WALL_HEIGHT
from rat_td.robot_description import JOINTS, URDF, WHEELS

TIME_STEP = 0.01  # s
TOUCH_LINKS = ("base_link", "hip", "waist", "chest", "neck", "head")

# Rotor inertia of the geared motors in kg m², for which a URDF has no field.
_JOINT_ARMATURE, _WHEEL_ARMATURE = 2e-4, 4e-5
_FLOOR_BIT, _WALL_BIT, _RAT_1_BIT, _RAT_2_BIT = 1, 2, 4, 8  # collision masks
_BODY_SOLREF = (0.04, 1.0)  # time constant in s and damping ratio of a body contact


@functools.lru_cache(maxsize=8)
def build_model(arena: tuple[float, float], robot_count: int) -> Any:
    """Return a cached `MjModel`, which must not be modified. Its names start with `rat_N/`."""
    spec = mujoco.MjSpec()
    spec.option.timestep, spec.option.tolerance = TIME_STEP, 1e-6
    planes: list[tuple[int, Any, Any]] = [(_FLOOR_BIT, (0, 0, 0), (0, 0, 1))]
    for sign in (-1, 1):
        planes.append((_WALL_BIT, (sign * arena[0] / 2, 0, WALL_HEIGHT / 2), (-sign, 0, 0)))
        planes.append((_WALL_BIT, (0, sign * arena[1] / 2, WALL_HEIGHT / 2), (0, -sign, 0)))
    for mask, position, normal in planes:
        plane = mujoco.mjtGeom.mjGEOM_PLANE
        spec.worldbody.add_geom(
            type=plane, size=(0, 0, 1), pos=position, zaxis=normal, contype=mask, conaffinity=0
        )
    for rat in range(1, robot_count + 1):
        base = _build_robot_spec(rat).body("base_link")
        spec.worldbody.add_frame().attach_body(base, f"{get_rat_name(rat)}/", "")
    return spec.compile()


def _build_robot_spec(rat: int) -> Any:
    spec = mujoco.MjSpec.from_file(str(URDF))
    spec.compiler.fusestatic = False
    spec.option.timestep, spec.option.tolerance = TIME_STEP, 1e-6
    spec.body("base_link").add_freejoint(name="base")
    for name in (*JOINTS, *WHEELS):
        spec.joint(name).armature = _WHEEL_ARMATURE if name in WHEELS else _JOINT_ARMATURE
    own_bit, partner_bit = (_RAT_1_BIT, _RAT_2_BIT) if rat == 1 else (_RAT_2_BIT, _RAT_1_BIT)
    for body in spec.bodies:
        for geom in body.geoms:
            geom.priority = 1
            geom.condim = 3 if body.name.endswith("wheel") else 1  # Only wheels have friction.
            geom.contype, geom.conaffinity = 0, _FLOOR_BIT
            if body.name in TOUCH_LINKS:
                geom.contype, geom.conaffinity = own_bit, _FLOOR_BIT | _WALL_BIT | partner_bit
                geom.solref = _BODY_SOLREF
    for link in TOUCH_LINKS:
        spec.body(link).add_site(name=link, size=(0.2, 0.2, 0.2))
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_TOUCH, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=link
        )
    return spec
