"""The built-in plant: MuJoCo's dynamics, with the inner control loops of the torso and the wheels.

Kernels call MuJoCo's C functions directly, so that a whole trial runs without the interpreter.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from llvmlite import binding
from numba import types
from numpy.typing import NDArray

from ethobot_core.kernels.jit import kernel
from ethobot_core.messages import YAW, X, Y, Z
from ethobot_core.types import Floats
from rat_td import robot_description
from rat_td.channels import get_rat_name
from rat_td.config import DT, TorsoSettings
from rat_td.robot_description import HALF_TRACK, JOINT_COUNT, MAX_WHEEL_TORQUE
from rat_td.simulation.mujoco_model import TIME_STEP, TOUCH_LINKS, build_model

binding.load_library_permanently(str(next(Path(mujoco.__file__).parent.glob("libmujoco.*"))))
_mj_step1 = types.ExternalFunction("mj_step1", types.void(types.intp, types.intp))
_mj_step2 = types.ExternalFunction("mj_step2", types.void(types.intp, types.intp))
_mj_mul_m = types.ExternalFunction("mj_mulM", types.void(*[types.intp] * 4))

BASE, LEFT_WHEEL, RIGHT_WHEEL = range(JOINT_COUNT, JOINT_COUNT + 3)
WHEEL_GAIN = 0.006  # N m s/rad, of a wheel's speed loop
_SUBSTEP_COUNT = round(DT / TIME_STEP)
_TOUCH_COUNT = len(TOUCH_LINKS)
_REFERENCE_BANDWIDTH = 50.0  # rad/s, of the filter from set-points to the desired motion


class Physics(NamedTuple):
    """Views of MuJoCo's state, under MuJoCo's names, and the state of the inner loops."""

    model_address: int
    data_address: int
    qpos: Floats
    qvel: Floats
    qfrc_bias: Floats
    qfrc_applied: Floats
    touch_forces: Floats
    qpos_index: NDArray[np.intp]
    """By robot: the indices of its joints, its base and its wheels."""
    dof_index: NDArray[np.intp]
    desired_angles: Floats
    desired_velocities: Floats
    accelerations: Floats
    inertial_torques: Floats
    peak_contact_forces: Floats
    """By robot: the peak force on its body in the last tick, in N."""


class Simulation:
    """Owns the MuJoCo model and data that `physics` points into."""

    def __init__(self, arena: tuple[float, float], poses: Floats) -> None:
        self.model: Any = build_model(arena, len(poses))
        self.data: Any = mujoco.MjData(self.model)
        names = (*robot_description.JOINTS, "base", *robot_description.WHEELS)
        joint_ids = [
            [self.model.joint(f"{get_rat_name(rat)}/{name}").id for name in names]
            for rat in range(1, len(poses) + 1)
        ]
        qpos_index = self.model.jnt_qposadr[joint_ids].astype(np.intp)
        for start, (x, y, _, yaw) in zip(qpos_index[:, BASE], poses, strict=True):
            self.data.qpos[start : start + 7] = x, y, 0, math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)
        self.physics = Physics(
            self.model._address,
            self.data._address,
            self.data.qpos,
            self.data.qvel,
            self.data.qfrc_bias,
            self.data.qfrc_applied,
            self.data.sensordata,
            qpos_index,
            self.model.jnt_dofadr[joint_ids].astype(np.intp),
            np.zeros((len(poses), JOINT_COUNT)),
            np.zeros((len(poses), JOINT_COUNT)),
            np.zeros(self.model.nv),
            np.zeros(self.model.nv),
            np.zeros(len(poses)),
        )


@kernel
def read_sensors(physics: Physics, poses: Floats, joints: Floats) -> None:
    """Write each robot's pose to `poses` and its joint angles to `joints`."""
    for robot in range(len(physics.qpos_index)):
        base = physics.qpos_index[robot, BASE]
        x, y, _, qw, qx, qy, qz = physics.qpos[base : base + 7]
        yaw = math.atan2(2 * (qw * qz + qx * qy), qw * qw + qx * qx - qy * qy - qz * qz)
        poses[robot, X], poses[robot, Y], poses[robot, Z], poses[robot, YAW] = x, y, 0, yaw
        for joint in range(JOINT_COUNT):
            joints[robot, joint] = physics.qpos[physics.qpos_index[robot, joint]]


@kernel
def advance_plant(
    torso: TorsoSettings, physics: Physics, twists: Floats, setpoints: Floats
) -> None:
    """Simulate one tick with each robot's `cmd_vel` and joint set-points."""
    physics.peak_contact_forces[:] = 0.0
    for _ in range(_SUBSTEP_COUNT):
        _mj_step1(physics.model_address, physics.data_address)
        _apply_impedance_control(torso, physics, setpoints)
        _apply_wheel_control(physics, twists)
        _mj_step2(physics.model_address, physics.data_address)
        for robot in range(len(twists)):
            force = 0.0
            for link in range(_TOUCH_COUNT):
                force += physics.touch_forces[robot * _TOUCH_COUNT + link]
            physics.peak_contact_forces[robot] = max(physics.peak_contact_forces[robot], force)


@kernel
def _apply_impedance_control(torso: TorsoSettings, physics: Physics, setpoints: Floats) -> None:
    """Eq. 9, read as u = Λ (q̈_d − K_p x − K_d ẋ) + η − (F_B ẋ + F_K x). MuJoCo gives Λ and η."""
    angles, velocities = physics.desired_angles, physics.desired_velocities
    torques = physics.qfrc_applied
    for robot in range(len(setpoints)):
        for joint in range(JOINT_COUNT):
            dof = physics.dof_index[robot, joint]
            error = physics.qpos[physics.qpos_index[robot, joint]] - angles[robot, joint]
            error_rate = physics.qvel[dof] - velocities[robot, joint]
            feedback = _REFERENCE_BANDWIDTH * (setpoints[robot, joint] - angles[robot, joint])
            acceleration = _REFERENCE_BANDWIDTH * (feedback - 2 * velocities[robot, joint])
            physics.accelerations[dof] = (
                acceleration - torso.position_gain * error - torso.velocity_gain * error_rate
            )
            bias = physics.qfrc_bias[dof]
            torques[dof] = bias - torso.damping * error_rate - torso.stiffness * error
            velocities[robot, joint] += acceleration * TIME_STEP
            angles[robot, joint] += velocities[robot, joint] * TIME_STEP
    result, vector = physics.inertial_torques.ctypes.data, physics.accelerations.ctypes.data
    _mj_mul_m(physics.model_address, physics.data_address, result, vector)
    for robot in range(len(setpoints)):
        for joint in range(JOINT_COUNT):
            dof, limit = physics.dof_index[robot, joint], robot_description.MAX_TORQUES[joint]
            torques[dof] = min(max(torques[dof] + physics.inertial_torques[dof], -limit), limit)


@kernel
def _apply_wheel_control(physics: Physics, twists: Floats) -> None:
    """Apply differential drive kinematics, with a proportional speed loop on each wheel."""
    for robot in range(len(twists)):
        speed, turn_rate = twists[robot]
        for wheel, sign in ((LEFT_WHEEL, -1.0), (RIGHT_WHEEL, 1.0)):
            dof = physics.dof_index[robot, wheel]
            target = (speed + sign * turn_rate * HALF_TRACK) / robot_description.WHEEL_RADIUS
            torque = WHEEL_GAIN * (target - physics.qvel[dof])
            physics.qfrc_applied[dof] = min(max(torque, -MAX_WHEEL_TORQUE), MAX_WHEEL_TORQUE)
