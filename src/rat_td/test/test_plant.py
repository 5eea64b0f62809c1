import mujoco
import numpy as np
import pytest
from scipy.linalg import expm

from ethobot_core.kernels.structured_arrays import as_record
from rat_td.config import DT, TorsoSettings
from rat_td.robot_description import (
    BODY_LENGTH,
    KEYPOINTS,
    LOWER_LIMITS,
    UPPER_LIMITS,
    compute_keypoint_tracks,
)
from rat_td.simulation import plant

ARENA = (4.0, 4.0)


class SingleRobot:
    """One robot on an open floor."""

    def __init__(self, torso=None):
        self.simulation = plant.Simulation(ARENA, np.zeros((1, 4)))
        self.model, self.data = self.simulation.model, self.simulation.data
        self.torso = as_record(torso or TorsoSettings())
        self.pose, self.joints = np.zeros((1, 4)), np.zeros((1, 8))

    def simulate(self, duration_s, twist=(0.0, 0.0), setpoints=(0.0,) * 8):
        angles = []
        for _ in range(round(duration_s / DT)):
            physics = self.simulation.physics
            plant.advance_plant(self.torso, physics, np.array([twist]), np.array([setpoints]))
            plant.read_sensors(physics, self.pose, self.joints)
            angles.append(self.joints[0].copy())
        return np.array(angles)

    def compute_inertia(self):
        """Return the spine's block of the mass matrix."""
        dofs, matrix = self.simulation.physics.dof_index[0, :8], np.zeros((self.model.nv,) * 2)
        for column, unit in zip(matrix, np.eye(self.model.nv), strict=True):
            mujoco.mj_mulM(self.model, self.data, column, unit)
        return matrix[np.ix_(dofs, dofs)]


def test_robot_has_published_mass_and_joint_count():
    model = SingleRobot().model
    assert model.body_mass.sum() == pytest.approx(0.4, abs=0.002)
    assert model.njnt == 1 + 7 + 1 + 2
    assert pytest.approx(0.23) == BODY_LENGTH


def test_keypoints_match_mujoco_in_random_postures():
    robot, rng = SingleRobot(), np.random.default_rng(0)
    index = robot.simulation.physics.qpos_index[0]
    for _ in range(20):
        joints, (x, y, yaw) = rng.uniform(LOWER_LIMITS, UPPER_LIMITS), rng.uniform(-3, 3, 3)
        robot.data.qpos[index[:8]] = joints
        robot.data.qpos[index[8] : index[8] + 7] = x, y, 0, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        mujoco.mj_kinematics(robot.model, robot.data)
        expected = [robot.data.body(f"rat_1/{name}_point").xpos for name in KEYPOINTS]
        actual = compute_keypoint_tracks(np.array([[x, y, 0, yaw]]), joints[None])[0]
        np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_wheels_drive_commanded_circle():
    robot = SingleRobot()
    robot.simulate(1, twist=(0.2, 0.5))
    x, y, _, yaw = robot.pose[0].copy()
    robot.simulate(2, twist=(0.2, 0.5))
    assert robot.pose[0, 3] - yaw == pytest.approx(1.0, rel=0.1)
    assert np.hypot(*(robot.pose[0, :2] - (x, y))) == pytest.approx(0.8 * np.sin(0.5), rel=0.03)


def test_torso_holds_posture_against_gravity():
    posture = (0.7, 0.2, 0.4, 0.4, 0.2, -0.8, -0.5, 0.3)
    np.testing.assert_allclose(
        SingleRobot().simulate(3, setpoints=posture)[-1], posture, atol=0.003
    )


@pytest.mark.parametrize(("stiffness", "damping"), [(0.1, 0.002), (0.3, 0.008), (0.8, 0.014)])
def test_torso_deflection_and_recovery_match_linear_impedance_model(stiffness, damping):
    torso = TorsoSettings(stiffness, damping, position_gain=50.0, velocity_gain=14.0)
    robot = SingleRobot(torso)
    robot.simulate(0.5)
    inertia, identity = robot.compute_inertia(), np.eye(8)
    spring = torso.position_gain * inertia + stiffness * identity
    damper = torso.velocity_gain * inertia + damping * identity
    chest, force = robot.model.body("rat_1/chest").id, np.array([0.0, 0.0, 0.15])
    jacobian = np.zeros((3, robot.model.nv))
    mujoco.mj_jacBodyCom(robot.model, robot.data, jacobian, None, chest)
    torques = (force @ jacobian)[robot.simulation.physics.dof_index[0, :8]]
    robot.data.xfrc_applied[chest, :3] = force
    deflection = robot.simulate(2)[-1]
    expected = np.linalg.solve(spring, torques)
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(deflection, expected, atol=0.1 * np.abs(expected).max())

    robot.data.xfrc_applied[:] = 0
    recovery = robot.simulate(1)
    system = np.block([[0 * identity, identity], [*-np.linalg.solve(inertia, [spring, damper])]])
    predicted = [expm(system * DT * n)[:8, :8] @ deflection for n in range(1, len(recovery) + 1)]
    np.testing.assert_allclose(recovery, predicted, atol=0.15 * np.abs(deflection).max())
    assert np.abs(recovery[-1]).max() < 0.02 * np.abs(deflection).max()
