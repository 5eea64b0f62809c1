import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance

from rat_td.analysis.kinematics import (
    compute_motion,
    compute_motion_variables,
    compute_robot_motion,
    resample_signal,
)
from rat_td.analysis.reference_data import (
    collect_samples,
    compare_profile,
    compute_profile,
    compute_reference,
)
from rat_td.analysis.similarity import compute_reward, compute_similarity_matrix
from rat_td.analysis.transfer_entropy import compute_shuffled_entropy, compute_transfer_entropy
from rat_td.config import DT, PaperSettings
from rat_td.robot_description import BODY_LENGTH, J3, J4
from rat_td.training.temporal_difference import compute_lambda_returns, update_values


def make_random_walk(seed, scale):
    rng = np.random.default_rng(seed)
    poses, joints = np.cumsum(rng.normal(0, scale, (4000, 4)), axis=0), np.zeros((4000, 8))
    poses[:, :2] = 0.2 * np.sin(poses[:, :2])
    joints[:, J3] = joints[:, J4] = 0.5 * np.sin(poses[:, 2])
    return compute_robot_motion(poses, joints)


def test_circular_path_gives_expected_speed_and_turn_rate():
    yaw = 0.8 * np.arange(200) * DT
    poses = np.column_stack([0.3 * np.sin(yaw), -0.3 * np.cos(yaw), 0 * yaw, yaw])
    motion = compute_robot_motion(poses, np.zeros((200, 8)))[10:-10]
    np.testing.assert_allclose(motion.speed, 0.24 / BODY_LENGTH, rtol=0.01)
    np.testing.assert_allclose(motion.turn_rate, 0.8, rtol=1e-6)


def test_joint_angles_are_recovered_from_robot_keypoints():
    joints = np.zeros((200, 8))
    joints[120:, :7] = 0.3, 0.1, 0.25, 0.25, 0.1, -0.4, -0.3
    animal = compute_motion(compute_robot_motion(np.zeros((200, 4)), joints).keypoints)
    np.testing.assert_allclose(
        compute_motion_variables(animal)[150, :7], joints[150, :7], atol=0.13
    )


def test_distances_match_scipy():
    real, other = (
        [(make_random_walk(n, scale), make_random_walk(n + 1, scale))]
        for n, scale in ((0, 0.03), (2, 0.05))
    )
    reference = compute_reference(real)
    profile = compute_profile(other, reference)
    actual = compare_profile(profile, reference)
    samples = zip(collect_samples(real), collect_samples(other), strict=True)
    expected = [wasserstein_distance(a, b) / a.std() for a, b in samples]
    assert actual["own_motion_w1"] == pytest.approx(np.mean(expected[:3]), rel=0.02)
    assert actual["partner_distance_w1"] == pytest.approx(expected[3], rel=0.02)
    divergence = jensenshannon(profile.layout.ravel(), reference.layout.ravel(), base=2) ** 2
    assert actual["partner_layout_js"] == pytest.approx(divergence)
    np.testing.assert_allclose(reference.layout.sum(axis=1), 0.25, atol=0.001)


def test_identical_partner_gives_maximum_entropy_and_shuffling_gives_bias():
    first, second = np.random.default_rng(0).integers(6, size=(2, 20_000), dtype=np.int8)
    assert compute_transfer_entropy([(first, first)]) == pytest.approx(np.log2(6), abs=0.01)
    # Miller and Madow's bias, for 6 tables of 6 by 6.
    bias = 6 * 25 / (2 * 20_000 * np.log(2))
    assert compute_shuffled_entropy([(first, first)]) == pytest.approx(bias, rel=0.2)
    assert compute_transfer_entropy([(first, second)]) == pytest.approx(bias, rel=0.3)


def test_shuffled_entropy_matches_bias_with_tracking_gaps():
    first, second = np.random.default_rng(1).integers(6, size=(2, 20_000), dtype=np.int8)
    first[:14_000] = second[:14_000] = -1
    pairs = [(first, second)]
    assert compute_shuffled_entropy(pairs) == pytest.approx(
        compute_transfer_entropy(pairs), rel=0.25
    )


def test_similarity_matches_pearson_r_and_is_zero_for_constant_channel():
    robot, real = np.random.default_rng(0).normal(size=(2, 60, 9))
    expected = np.corrcoef(robot[10:].T, real[10:].T)[:9, 9:]
    robot[:, 0], real[:, 3], real[:10] = 0.5, np.nan, np.nan
    expected[0], expected[:, 3] = 0, 0
    np.testing.assert_allclose(compute_similarity_matrix(robot, real), expected, atol=1e-12)
    assert compute_reward(np.eye(9), 1 / 8) == 9
    assert compute_reward(np.ones((9, 9)), 1 / 8) == 0


@given(st.floats(0, 1), st.floats(0, 0.99), st.integers(1, 8))
def test_lambda_return_matches_eq_6(decay, discount, step_count):
    rewards, values = np.random.default_rng(step_count).normal(size=(2, step_count))
    n_step = np.cumsum(discount ** np.arange(step_count) * rewards)
    n_step += discount ** np.arange(1, step_count + 1) * values
    expected = (1 - decay) * sum(decay**i * n_step[i] for i in range(step_count - 1))
    expected += decay ** (step_count - 1) * n_step[-1]
    settings = PaperSettings(discount=discount, trace_decay=decay)
    assert compute_lambda_returns(rewards, values, settings)[0] == pytest.approx(expected)


def test_values_converge_to_bellman_solution():
    settings, values, rewards = PaperSettings(discount=0.8), np.zeros(3), np.array([1.0, 0.0, -2.0])
    states = list(itertools.islice(itertools.cycle(range(3)), 22))
    for _ in range(500):
        update_values(values, states, rewards[states[:-1]], settings)
    expected = np.linalg.solve(np.eye(3) - 0.8 * np.roll(np.eye(3), 1, axis=1), rewards)
    np.testing.assert_allclose(values, expected, atol=1e-6)


@given(st.sampled_from([10, 25, 30, 120, 240]), st.integers(3, 25))
def test_resampling_preserves_missing_frame(fps, missing):
    time, tick_times = np.arange(3 * fps) / fps, np.arange(56) * DT
    values = 2 * time[:, None]
    values[missing] = np.nan
    result = resample_signal(time, values, tick_times)[:, 0]
    assert np.isnan(result[np.abs(tick_times - time[missing]) <= DT + 1e-9]).any()
    is_finite = np.isfinite(result)
    assert is_finite.sum() >= 50
    np.testing.assert_allclose(result[is_finite], 2 * tick_times[is_finite])
