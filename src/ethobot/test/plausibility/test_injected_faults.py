"""A clean track or bag with an injected fault gives the clean scores, or names the cause."""

import datetime
import math

import numpy as np
import pytest

from ethobot_core.bags import BagWriter, get_standard_typestore
from ethobot_core.errors import InputError

SEEDS = range(12)
TYPES = get_standard_typestore().types
CENTRE = 300 + 300j
MAZE_TOLERANCES = {
    "entries_open": 0,
    "entries_closed": 0,
    "open_time_percent": 1,
    "latency_open_s": 0.6,
    "scored_s": 0.3,
    "distance_m": 0.12,
}


def make_walk(rng):
    """Return times and pixel positions: to the end of each arm and back, with pauses and noise."""
    times, waypoints = [0, 3], [0, 0]
    for arm in rng.permutation(4):
        for waypoint in (240 * 1j**arm, 0):
            times += list(times[-1] + np.cumsum(rng.uniform(3, 5, 2)))
            waypoints += [waypoint, waypoint]
    time = np.arange(0, times[-1], 1 / rng.choice([10, 25, 30]))
    noise = rng.normal(0, 0.2, (len(time), 2)) @ [1, 1j]
    return time, CENTRE + np.interp(time, times, waypoints) + noise


def make_positions_on_maze(rng, count):
    return CENTRE + rng.uniform(0, 270, count) * 1j ** rng.integers(4, size=count)


@pytest.fixture
def score_track(cases, score_paths, tmp_path):
    def score_track(time, points, time_heading="time", **columns):
        columns = {time_heading: time, "x": points.real, "y": points.imag, **columns}
        rows = [columns, *zip(*columns.values(), strict=True)]
        (path := tmp_path / "track.csv").write_text("\n".join(",".join(map(str, r)) for r in rows))
        return score_paths("maze", path, cases / "maze/arena.yaml")[0]

    return score_track


def inject_jumps(rng, time, points):
    for start in range(0, len(time) - 30, 80):
        # Opposite the animal, or on an arm's end while it is in the centre.
        offset = points[start] - CENTRE
        direction = -offset / abs(offset) if abs(offset) > 30 else 1j ** rng.integers(4)
        points[start : start + rng.integers(1, 5)] = CENTRE + 260 * direction
    return time, points, {}


def inject_small_spikes(rng, time, points):
    rows = np.arange(rng.integers(5, 20), len(time) - 1, 20)
    points[rows] += rng.uniform(35, 45, len(rows)) * 1j ** rng.integers(4, size=len(rows))
    return time, points, {}


def inject_stuck_tracker(rng, time, points):
    """The tracker follows a reflection for 2 s, while the animal rests at the end of an arm."""
    start = np.argmax(np.abs(points - CENTRE) > 239) + 3
    points[(time >= time[start]) & (time < time[start] + 2)] = 2 * CENTRE - points[start]
    return time, points, {}


def inject_gaps(rng, time, points):
    is_gap = (time + rng.uniform(1, 3)) % 4 < 0.4
    points[is_gap] = np.nan
    is_kept = ~is_gap | (time < 30)
    return time[is_kept], points[is_kept], {}


def inject_low_confidence(rng, time, points):
    is_false = rng.random(len(time)) < 0.2
    points[is_false] = make_positions_on_maze(rng, is_false.sum())
    scale = rng.choice([1, 100])
    return time, points, {"confidence": scale * np.where(is_false, 0.1, 0.95)}


def inject_lead_in(rng, time, points):
    count = round(rng.uniform(3, 90) / time[1])
    lead_in = np.full(count, [np.nan, 20 + 20j, CENTRE + 250][rng.integers(3)], complex)
    if np.isnan(lead_in[0]):
        lead_in[count // 4] = CENTRE  # A hand passes over the maze.
    return np.arange(count + len(time)) * time[1], np.append(lead_in, points), {}


def inject_lead_out(rng, time, points):
    count = round(rng.uniform(3, 20) / time[1])
    return np.arange(count + len(time)) * time[1], np.append(points, [20 + 20j] * count), {}


def inject_clock_step(rng, time, points):
    row = rng.choice(np.flatnonzero(np.abs(np.abs(points - CENTRE) - 120) < 20))
    time[row:] += rng.uniform(2, 3600)
    return time, points, {}


def inject_repeated_rows(rng, time, points):
    rows = np.repeat(np.arange(len(time)), rng.integers(1, 3, len(time)))
    return time[rows], points[rows], {}


def inject_fragments(rng, time, points):
    numbers = np.searchsorted(np.sort(rng.integers(len(time), size=6)), np.arange(len(time)))
    return time, points, {"track": [f"track_{n}" if n % 3 != 1 else "" for n in numbers]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("inject", "column"),
    [
        (inject_jumps, "jump_samples"),
        (inject_small_spikes, "jump_samples"),
        (inject_stuck_tracker, "jump_samples"),
        (inject_gaps, "unusable_share"),
        (inject_low_confidence, "low_confidence_samples"),
        (inject_lead_in, "lead_in_s"),
        (inject_lead_out, "outside_samples"),
        (inject_clock_step, "clock_steps"),
        (inject_repeated_rows, "repeated_samples"),
        (inject_fragments, "joined_fragments"),
    ],
)
def test_maze_track_with_fault_gives_clean_scores(score_track, inject, column, seed):
    rng = np.random.default_rng(seed)
    time, points = make_walk(rng)
    expected = score_track(time, points)
    assert (expected["entries_open"], expected["rejected_share"]) == (2, 0)
    time, points, columns = inject(rng, time, points)
    row = score_track(time, points, **columns)
    assert row["completed"] and row[column] > 0
    for name, tolerance in MAZE_TOLERANCES.items():
        assert row[name] == pytest.approx(expected[name], abs=tolerance), name


@pytest.mark.parametrize("seed", SEEDS)
def test_rest_on_a_boundary_is_at_most_one_entry(score_track, seed):
    rng = np.random.default_rng(seed)
    time = np.arange(0, 60, 1 / rng.choice([10, 30]))
    points = CENTRE + np.interp(time, [0, 5], [0, 25])
    row = score_track(time, points + rng.normal(0, 3, (len(time), 2)) @ [1, 1j])
    assert row["entries_open"] <= 1 and row["distance_m"] < 0.4


@pytest.mark.parametrize("heading", ["Timestamp", "Item2"])
@pytest.mark.parametrize("zone", ["", "Z", "+01:00", "-0530"])
def test_iso_8601_times_give_the_same_scores(score_track, heading, zone):
    time, points = make_walk(np.random.default_rng(0))
    start = datetime.datetime(2024, 12, 31, 23, 59, 30)
    dates = [f"{start + datetime.timedelta(seconds=t):%Y-%m-%dT%H:%M:%S.%f}0{zone}" for t in time]
    row, expected = score_track(dates, points, heading), score_track(time, points)
    for name in ("time_open_s", "latency_open_s", "scored_s"):
        assert row[name] == pytest.approx(expected[name])


@pytest.mark.parametrize(
    ("factor", "offset", "message"),
    [(1, 35 + 35j, "beside the arms"), (1.5, 0, "past the ends"), (1, 900, "lies outside")],
)
def test_arena_that_does_not_fit_is_refused(score_track, factor, offset, message):
    time, points = make_walk(np.random.default_rng(0))
    with pytest.raises(InputError, match=message):
        score_track(time, CENTRE + factor * (points - CENTRE) + offset)


def test_animals_tested_in_turn_are_not_joined(score_track):
    time, points = make_walk(np.random.default_rng(0))
    with pytest.raises(InputError, match="set `animal` to one of a, b"):
        score_track(
            np.append(time, time + 200), np.tile(points, 2), animal=np.repeat(["a", "b"], len(time))
        )


def test_long_time_step_at_rest_is_in_no_mean(score_track):
    time, points = make_walk(np.random.default_rng(0))
    assert "time steps by 30 s" in score_track(time + 30 * (time > 2.5), points)["error"]


def test_fixed_mark_alone_is_in_no_mean(score_track):
    assert "fixed mark" in score_track(np.arange(600) / 10, np.full(600, CENTRE))["error"]


def make_messages():
    """Return rows of (log time, stamp, x, quaternion w) for 5 cm/s at 20 Hz, with latency noise."""
    time = np.arange(600) / 20
    latency = np.random.default_rng(0).uniform(0, 0.02, len(time))
    return np.column_stack([time + latency, time, 1 + 0.05 * time, np.ones(len(time))])


def write_bag(path, messages, bodies):
    writer, pose_type = BagWriter(path), "geometry_msgs/msg/PoseStamped"
    for body in bodies:
        writer.add_topic(f"/{body}/pose", pose_type)
    for log_time, stamp, x, w in messages:
        log_time_ns, stamp_ns = (17 * 10**17 + round(time * 1e9) for time in (log_time, stamp))
        time = TYPES["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
        for index, body in enumerate(bodies):
            pose = TYPES["geometry_msgs/msg/Pose"](
                TYPES["geometry_msgs/msg/Point"](x, 0.3 * index, 0),
                TYPES["geometry_msgs/msg/Quaternion"](0, 0, 0, w),
            )
            message = TYPES[pose_type](TYPES["std_msgs/msg/Header"](time, "map"), pose)
            data = get_standard_typestore().serialize_cdr(message, pose_type)
            writer.write(f"/{body}/pose", log_time_ns, bytes(data))
    writer.close()
    return path


def corrupt_messages(fault, rng):
    messages, start = make_messages(), rng.integers(60, 450)
    rows = slice(start, start + rng.integers(10, 100))
    step = rng.choice([-1, 1]) * rng.choice([0.5, 3, 10])
    match fault:
        case "stamp step":
            messages[start:, 1] += step * rng.choice([1, 1000])
        case "step of both clocks":
            messages[start + 100 :, :2] += np.sign(step) * 3
        case "recorder stall":
            messages[rows, 0] = messages[rows.stop - 1, 0]
        case "zero poses":
            messages[rows, 2:] = 0
        case "origin poses":
            messages[rows, 2] = 0
        case "NaN poses":
            messages[rows, 2] = math.nan
        case "jumps":
            messages[rng.choice(np.arange(1, 599), 20), 2] += rng.choice([-2, -0.1, 0.1, 2])
        case "gap":
            messages = np.delete(messages, rows, axis=0)
    return messages


@pytest.mark.parametrize("seed", SEEDS[:6])
@pytest.mark.parametrize(
    ("fault", "column"),
    [
        ("stamp step", "clock_steps"),
        ("step of both clocks", "clock_steps"),
        ("recorder stall", "speed_m_s"),
        ("zero poses", "invalid_samples"),
        ("origin poses", "jump_samples"),
        ("NaN poses", "invalid_samples"),
        ("jumps", "jump_samples"),
        ("gap", "unusable_share"),
    ],
)
def test_towing_bag_with_fault_gives_clean_scores(score_paths, tmp_path, fault, column, seed):
    messages = corrupt_messages(fault, np.random.default_rng(seed))
    (row,) = score_paths("towing", write_bag(tmp_path / "bag", messages, ["load"]))
    assert row["completed"] and row[column] > 0
    assert row["speed_m_s"] == pytest.approx(0.05, rel=1e-3)
    assert row["distance_m"] == pytest.approx(1.49, abs=0.005)


@pytest.mark.parametrize("fault", ["stamp step", "zero poses", "jumps"])
@pytest.mark.parametrize(
    ("experiment", "bodies", "column", "keys"),
    [
        ("cable", ["effector"], "cost", {"target": (0.1, 0.0)}),
        ("maze", ["rat"], "distance_m", {}),
        ("rats", ["rat_1", "rat_2"], "partner_distance_w1", {}),
    ],
)
def test_other_experiments_screen_their_bags(
    score_paths, tmp_path, experiment, bodies, column, keys, fault
):
    rows = []
    for messages in (make_messages(), corrupt_messages(fault, np.random.default_rng(1))):
        messages[:, 2] = (messages[:, 2] - 1.5) / 2
        rows += score_paths(
            experiment, write_bag(tmp_path / str(len(rows)), messages, bodies), **keys
        )
    expected, row = rows
    assert row["completed"] and row["rejected_share"] + row["clock_steps"] > 0
    assert row[column] == pytest.approx(expected[column], rel=0.02)


@pytest.mark.parametrize(
    ("rows", "columns", "change", "message"),
    [
        (slice(100, 500), slice(2, 4), lambda values: 0, "mostly missing"),
        (slice(300, None), 2, lambda x: x + 1, "does not return"),
        (slice(None), 1, np.floor, "stamps are repeated"),
    ],
)
def test_unrecoverable_bag_is_in_no_mean(score_paths, tmp_path, rows, columns, change, message):
    messages = make_messages()
    messages[rows, columns] = change(messages[rows, columns])
    (row,) = score_paths("towing", write_bag(tmp_path / "bag", messages, ["load"]))
    assert not row["completed"] and message in row["error"]
