import numpy as np
import pytest

from ethobot_core.kernels.rng import make_rng
from ethobot_core.kernels.structured_arrays import as_record
from rat_td.analysis.behaviour_labels import label_behaviours
from rat_td.analysis.kinematics import compute_robot_motion
from rat_td.config import DT, AvoidanceSettings, RatsConfig
from rat_td.controllers import motion, paper
from rat_td.controllers.behaviours import (
    DURATIONS,
    MOVEMENT_PROBABILITIES,
    Action,
    Behaviour,
    Movement,
    Observation,
    start_movement,
)
from rat_td.model import get_arena_size
from rat_td.nodes.controller_node import MotionController, MotionSettings
from rat_td.rig import compute_axle_bounds
from rat_td.robot_description import (
    FORELIMB,
    HEAD,
    J1,
    J2,
    J3,
    J4,
    J5,
    J6,
    J7,
    LOWER_LIMITS,
    UPPER_LIMITS,
    compute_keypoint_tracks,
)
from rat_td.simulation.compiled_trial import simulate_rollout

DISTANT_POSE = (50.0, 50.0, 0.0, 0.0)


def simulate_movement(
    behaviour, movement, duration_s, start=(0, 0, 0, 0), partner=DISTANT_POSE, arena=(20, 20)
):
    """Return the poses and joint angles of a kinematic robot."""
    action, state = as_record(Action()), as_record(motion.MotionState())
    params = as_record(motion.MotionParams(AvoidanceSettings(), compute_axle_bounds(arena)))
    start_movement(action, int(behaviour), int(movement), 1.0, float(duration_s))
    poses, joints = (np.zeros((round(duration_s / DT) + 1, width)) for width in (4, 8))
    poses[0] = start
    for tick in range(len(poses) - 1):
        observation = Observation(tick * DT, poses[tick], joints[tick], np.array(partner, float))
        motion.update_commands(params, state, action, observation)
        motion.integrate_pose(poses[tick], state.speed, state.turn_rate, poses[tick + 1])
        joints[tick + 1] = state.setpoints
        action.elapsed += DT
    return poses, joints


@pytest.mark.parametrize(
    ("movement", "moving_joints", "amplitude", "frequency_hz"),
    [
        (Movement.HEAD_PITCHING, [J7], 0.6, 3),
        (Movement.HEAD_YAWING, [J6], 0.4, 1),
        (Movement.BODY_PITCHING, [J1, J2, J5], 0.5, 1),
        (Movement.BODY_YAWING, [J3, J4], 0.4, 1),
        (Movement.FORELIMB_SWING, [FORELIMB], 0.6, 2),
    ],
)
def test_joint_oscillation_matches_table_3(movement, moving_joints, amplitude, frequency_hz):
    poses, joints = simulate_movement(Behaviour.EXPLORING, movement, 3)
    assert np.flatnonzero(np.ptp(joints, axis=0) > 1e-9).tolist() == moving_joints
    angle = joints[1:, moving_joints[0]]
    assert np.abs(angle).max() == pytest.approx(amplitude, rel=0.05)
    assert np.abs(np.fft.rfft(angle - angle.mean())).argmax() / 3 == frequency_hz
    assert np.abs(angle[[0, -1]]).max() < 0.1 * amplitude
    assert not poses.any()


def test_going_straight_and_turning_match_table_3():
    poses, _ = simulate_movement(Behaviour.WALKING, Movement.GOING_STRAIGHT, 1)
    speeds = np.diff(poses[:, 0]) / DT
    assert speeds[-1] == pytest.approx(0.3, rel=0.001)
    assert np.diff(speeds, prepend=0).max() / DT <= 2.001
    heading = compute_robot_motion(
        *simulate_movement(Behaviour.WALKING, Movement.TURNING, 2)
    ).heading
    assert heading[-1] - heading[0] == pytest.approx(np.pi / 2, rel=0.1)


@pytest.mark.parametrize(
    ("behaviour", "movement"),
    [
        (Behaviour.SNIFFING, Movement.HEAD_PITCHING),
        (Behaviour.EXPLORING, Movement.HEAD_YAWING),
        (Behaviour.EXPLORING, Movement.BODY_YAWING),
        (Behaviour.WALKING, Movement.GOING_STRAIGHT),
        (Behaviour.WALKING, Movement.TURNING),
        (Behaviour.TROTTING, Movement.GOING_STRAIGHT),
        (Behaviour.RESTING, Movement.STAYING),
        (Behaviour.GROOMING, Movement.HEAD_PITCHING),
        (Behaviour.GROOMING, Movement.FORELIMB_SWING),
    ],
)
def test_labels_match_executed_behaviour(behaviour, movement):
    labels = label_behaviours(compute_robot_motion(*simulate_movement(behaviour, movement, 2)))
    assert np.mean(labels[12:-4] == behaviour) > 0.8


def test_paper_policy_shares_longer_duration_and_matches_table_2():
    params, counts = as_record(paper.PaperParams()), np.zeros((6, 8))
    states = [as_record(paper.PaperState(index, make_rng(0, 3))) for index in range(2)]
    observation = Observation(0.0, np.zeros(4), np.zeros(8), np.zeros(4))
    dt = DURATIONS.max()  # Every call ends the current movement.
    for _ in range(6000):
        actions = [
            Action(*paper.compute_action(params, state, observation, dt)) for state in states
        ]
        for action in actions:
            counts[int(action.behaviour), int(action.movement)] += 1
        expected = max(DURATIONS[int(action.movement)] for action in actions)
        assert actions[0].duration == actions[1].duration == expected
    np.testing.assert_allclose(
        counts / counts.sum(1, keepdims=True), MOVEMENT_PROBABILITIES, atol=0.04
    )


@pytest.mark.parametrize("yaw", np.linspace(-np.pi, np.pi, 17))
def test_robot_leaves_corner_within_axle_bounds(yaw):
    bounds = compute_axle_bounds((1, 1))
    poses, _ = simulate_movement(
        Behaviour.TROTTING, Movement.GOING_STRAIGHT, 5, (*bounds, 0, yaw), arena=(1, 1)
    )
    assert (np.abs(poses[:, :2]) < bounds + 0.003).all()
    assert np.hypot(*(poses[:, :2] - bounds).T).max() > 0.3


def test_robot_keeps_clearance_and_passes_partner():
    poses, joints = simulate_movement(
        Behaviour.TROTTING, Movement.GOING_STRAIGHT, 5, partner=(0.5, 0.01, 0, np.pi / 2)
    )
    nose = compute_keypoint_tracks(poses, joints)[:, HEAD]
    trunk_distance = np.hypot(nose[:, 0] - 0.5, nose[:, 1] - nose[:, 1].clip(-0.07, 0.05))
    assert trunk_distance.min() > 0.05
    assert np.hypot(poses[-1, 0] - 0.5, poses[-1, 1]) > 0.4


def test_robot_stops_while_live_partner_pose_is_missing_or_frozen():
    controller = MotionController(MotionSettings((20, 20), AvoidanceSettings(), live_partner=True))
    action = np.array(list(vars(Action(speed=0.2)).values()))

    def get_speed(tick, partner):
        return controller.step(tick * DT, [action, np.zeros(4), np.zeros(8), np.array(partner)])[0][
            0
        ]

    assert get_speed(0, []) == 0
    assert [get_speed(tick, [-2, tick / 100, 0, 0]) for tick in range(1, 20)][-1] > 0.19
    assert [get_speed(tick, [-2, 0.19, 0, 0]) for tick in range(20, 25)][-1] == 0


@pytest.mark.parametrize("controller", RatsConfig.CONTROLLERS)
def test_five_minute_trial_stays_within_force_joint_and_arena_limits(controller):
    config = RatsConfig(controller=controller, duration=300)
    arena = get_arena_size(config)
    rollout = simulate_rollout(config)
    assert rollout.contact_forces.max() < 0.4 * 9.81
    assert ((rollout.joints > LOWER_LIMITS) & (rollout.joints < UPPER_LIMITS)).all()
    points = compute_keypoint_tracks(rollout.poses.reshape(-1, 4), rollout.joints.reshape(-1, 8))
    assert (np.abs(points[..., :2]) < np.array(arena) / 2).all()
    assert (np.ptp(rollout.poses[..., :2], axis=0) > 0.25).all()
