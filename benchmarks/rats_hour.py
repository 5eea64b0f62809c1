"""Measure contacts, joint limit margins and standstills in an hour of each rat controller."""

import numpy as np

from rat_td.config import RATE_HZ, RatsConfig
from rat_td.model import get_arena_size
from rat_td.rig import WALL_CLEARANCE
from rat_td.robot_description import (
    BODY_LENGTH,
    LOWER_LIMITS,
    UPPER_LIMITS,
    compute_keypoint_tracks,
)
from rat_td.simulation.compiled_trial import simulate_rollout

WEIGHT_N = 0.4 * 9.81
CORNER_SIZE = 0.4 * BODY_LENGTH


def measure_longest_run_s(is_true: np.ndarray) -> float:
    edges = np.flatnonzero(np.diff(np.r_[False, is_true, False]))
    return float(np.max(edges[1::2] - edges[::2], initial=0)) / RATE_HZ


def main() -> None:
    print(f"A robot weighs {WEIGHT_N:.1f} N.")
    for controller in RatsConfig.CONTROLLERS:
        config = RatsConfig(controller=controller, duration=3600)
        arena = get_arena_size(config)
        rollout = simulate_rollout(config)
        points = compute_keypoint_tracks(
            rollout.poses.reshape(-1, 4), rollout.joints.reshape(-1, len(LOWER_LIMITS))
        )
        wall_gap = (np.array(arena) / 2 - np.abs(points[..., :2])).min()
        limit_gap = min(
            (rollout.joints - LOWER_LIMITS).min(), (UPPER_LIMITS - rollout.joints).min()
        )
        touching = rollout.contact_forces.max(axis=1) > 0
        corner_bounds = np.array(arena) / 2 - WALL_CLEARANCE - CORNER_SIZE
        is_in_corner = (np.abs(rollout.poses[..., :2]) > corner_bounds).all(axis=2)
        driving = np.abs(rollout.twists[..., 0]) > 0.02
        contact_s, force = measure_longest_run_s(touching), rollout.contact_forces.max()
        corner_s = max(map(measure_longest_run_s, is_in_corner.T))
        standstill_s = max(map(measure_longest_run_s, ~driving.T))
        print(
            f"{controller}: touching {touching.mean():.2%} of the time, for at most "
            f"{contact_s:.1f} s, with at most {force:.2f} N; spine at least "
            f"{1000 * wall_gap:.0f} mm from a wall; joints at least {limit_gap:.3f} rad from a "
            f"limit; longest stay in a corner {corner_s:.0f} s; "
            f"longest without driving {standstill_s:.0f} s"
        )


if __name__ == "__main__":
    main()
