"""Compare the speed of the compiled rats loop with the same plant stepped from Python."""

import time

import mujoco
import numpy as np

from rat_td.config import RATE_HZ, RatsConfig, TorsoSettings
from rat_td.model import get_arena_size
from rat_td.rig import draw_start_poses
from rat_td.robot_description import HALF_TRACK, MAX_TORQUES, MAX_WHEEL_TORQUE, WHEEL_RADIUS
from rat_td.simulation import plant
from rat_td.simulation.compiled_trial import run_compiled_trial
from rat_td.simulation.mujoco_model import TIME_STEP

DURATION_S = 120.0


def simulate_in_python(config: RatsConfig, twists: np.ndarray, setpoints: np.ndarray) -> None:
    """Step only the plant, vectorized over robots and joints, with precomputed commands."""
    arena, torso = get_arena_size(config), TorsoSettings()
    simulation = plant.Simulation(arena, draw_start_poses(arena, config.seed))
    model, data, physics = simulation.model, simulation.data, simulation.physics
    qpos_indices, dofs = physics.qpos_index[:, : plant.BASE], physics.dof_index[:, : plant.BASE]
    wheels = physics.dof_index[:, plant.LEFT_WHEEL :]
    acceleration, inertial = np.zeros(model.nv), np.zeros(model.nv)
    for twist, desired in zip(twists, setpoints, strict=True):
        wheel_speeds = (twist[:, :1] + twist[:, 1:] * [-HALF_TRACK, HALF_TRACK]) / WHEEL_RADIUS
        for _ in range(round(1 / RATE_HZ / TIME_STEP)):
            mujoco.mj_step1(model, data)
            error, rate = data.qpos[qpos_indices] - desired, data.qvel[dofs]
            acceleration[dofs] = -torso.position_gain * error - torso.velocity_gain * rate
            mujoco.mj_mulM(model, data, inertial, acceleration)
            impedance = torso.damping * rate + torso.stiffness * error
            torques = inertial[dofs] + data.qfrc_bias[dofs] - impedance
            data.qfrc_applied[dofs] = torques.clip(-MAX_TORQUES, MAX_TORQUES)
            drive = plant.WHEEL_GAIN * (wheel_speeds - data.qvel[wheels])
            data.qfrc_applied[wheels] = drive.clip(-MAX_WHEEL_TORQUE, MAX_WHEEL_TORQUE)
            mujoco.mj_step2(model, data)


def main() -> None:
    config = RatsConfig(duration=DURATION_S)
    signals = run_compiled_trial(config).signals
    twists, setpoints = (
        np.stack([signals[f"/rat_{rat}/{topic}"].values for rat in (1, 2)], axis=1)
        for topic in ("cmd_vel", "joint_states")
    )
    compiled_s, python_s = [], []
    for _ in range(3):
        start_time = time.process_time()
        run_compiled_trial(config)
        split_time = time.process_time()
        simulate_in_python(config, twists, setpoints)
        compiled_s.append(split_time - start_time)
        python_s.append(time.process_time() - split_time)
    print(f"Compiled loop, policies included: {DURATION_S / min(compiled_s):.0f} times real time")
    print(f"MuJoCo from Python, plant alone:  {DURATION_S / min(python_s):.0f} times real time")
    print(f"Ratio: {min(python_s) / min(compiled_s):.1f}")


if __name__ == "__main__":
    main()
