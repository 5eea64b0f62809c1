"""Reading and scoring animals' tracks."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot.cli.main import main
from ethobot_core.errors import InputError
from ethobot_core.experiment import AnalysisRequest
from ethobot_core.experiment.tracks import Tracks
from ethobot_core.tracking_files import read_tracking_file
from rat_maze_ga.analysis.areas import NEIGHBOUR
from rat_maze_ga.analysis.metrics import (
    analyze_trial,
    compute_time_bins,
    list_zone_visits,
    score_trial,
)
from rat_maze_ga.analysis.readers import read_animal
from rat_maze_ga.analysis.transition_counts import STATISTIC_NAMES
from rat_maze_ga.experiment import EXPERIMENT

# One position per second, as x + iy in cm. The open arms lie along x.
POSITIONS = [0, 0, 10, 20, 10, 0, 10j, 20j, 30j, 40j, 50j, 50j, 0, -10, -10, -10]
EXPECTED_STATISTICS = [2, 1, 6, 6, 4, 0, 1, 2, 8]


def write_track(path, positions, header=""):
    rows = (f"{t},{point.real},{point.imag}\n" for t, point in enumerate(map(complex, positions)))
    path.write_text(f"{header}time,x,y\n" + "".join(rows))
    return path


def write_arena(path, factor=1 + 0j, offset=0j):
    """Write a maze with 50 x 10 cm arms, transformed by `point * factor + offset`."""

    def transform_points(*points):
        return [[(p * factor + offset).real, (p * factor + offset).imag] for p in points]

    content = {
        "centre": transform_points(0)[0],
        "arm_width": 10 * abs(factor),
        "arm_width_m": 0.1,
        "open_ends": transform_points(55, -55),
        "closed_ends": transform_points(55j, -55j),
    }
    path.write_text(json.dumps(content))
    return path


def read_trial(path, arena, **keys):
    return read_animal(path, AnalysisRequest(EXPERIMENT.config(keys), frozenset(keys), arena))


@pytest.fixture(scope="module")
def make_trial(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scoring")

    def make_trial(positions, factor=1 + 0j, offset=0j, **keys):
        track = write_track(directory / "track.csv", np.array(positions) * factor + offset)
        return read_trial(track, write_arena(directory / "arena.yaml", factor, offset), **keys)

    return make_trial


@given(
    angle=st.floats(-4, 4), scale=st.floats(0.01, 100), offset=st.complex_numbers(max_magnitude=1e3)
)
def test_scores_are_invariant_to_rotation_scale_and_offset(make_trial, angle, scale, offset):
    row = score_trial(make_trial(POSITIONS, complex(scale * np.exp(1j * angle)), offset))
    assert [row[name] for name in STATISTIC_NAMES] == EXPECTED_STATISTICS
    assert row["latency_open_s"] == 2
    assert row["distance_m"] == pytest.approx(1.5)
    assert row["open_time_percent"] == 37.5
    assert row["open_entries_percent"] == pytest.approx(200 / 3)
    assert row["reversal_rate"] == pytest.approx(1 / 11)


def test_zone_visits_and_time_bins_match_known_track(make_trial):
    analysis = analyze_trial(make_trial(POSITIONS))
    visits, bins = list_zone_visits(analysis.visits), compute_time_bins(analysis, 10)
    assert [(v["zone"], v["entry_s"], v["exit_s"], v["deepest_area"]) for v in visits] == [
        *[("centre", 0, 2, 0), ("open", 2, 5, 2), ("centre", 5, 6, 0)],
        *[("closed", 6, 12, 5), ("centre", 12, 13, 0), ("open", 13, 16, 1)],
    ]
    actual_bins = [(row["to_s"], row["entries_open"], row["time_closed_s"]) for row in bins]
    assert actual_bins == [(10, 1, 4), (16, 1, 2)]


@given(st.lists(st.tuples(st.floats(0, 58), st.integers(0, 3), st.floats(-5, 5)), min_size=2))
def test_visits_are_adjacent_and_times_sum_to_duration(make_trial, samples):
    positions = [30, *((along + 1j * lateral) * 1j**arm for along, arm, lateral in samples)]
    trial = make_trial(positions)
    analysis, row = analyze_trial(trial), score_trial(trial)
    areas, bins = analysis.visits.areas, compute_time_bins(analysis, 3)
    assert (NEIGHBOUR[areas[:-1]] == areas[1:, None]).any(axis=1).all()
    total_s = row["time_open_s"] + row["time_closed_s"] + row["time_centre_s"]
    assert total_s == pytest.approx(len(positions))
    assert sum(time_bin["time_open_s"] for time_bin in bins) == row["time_open_s"]


def test_margin_suppresses_jitter_at_boundary(make_trial):
    positions = [0, *[4.5, 5.5] * 5]
    assert score_trial(make_trial(positions))["entries_open"] == 0
    assert score_trial(make_trial(positions, margin=0))["entries_open"] == 5


def test_gap_extends_last_visit_and_counts_as_missing(make_trial):
    row = score_trial(make_trial([0, 10, np.nan, np.nan, 0]))
    assert (row["time_open_s"], row["missing_share"]) == (3, 0.4)


def test_false_detection_outside_maze_is_not_an_entry(make_trial):
    row = score_trial(make_trial([0, 10j, 60 + 40j, 10j, 0]))
    assert (row["entries_open"], row["time_closed_s"]) == (0, 3)
    assert row["outside_share"] == pytest.approx(0.2)
    assert row["distance_m"] == pytest.approx(0.2)


def test_start_and_duration_select_scored_window(make_trial):
    row = score_trial(make_trial(POSITIONS, start=5, duration=5))
    assert (row["scored_s"], row["time_closed_s"], row["entries_open"]) == (5, 4, 0)


@pytest.mark.parametrize(
    ("factor", "offset", "message"),
    [(1, 300 + 200j, "100% of the track lies outside"), (0.01, 0, "100 times")],
)
def test_track_in_other_coordinates_is_rejected(refused, tmp_path, factor, offset, message):
    track = write_track(tmp_path / "track.csv", np.array([*POSITIONS, -30, -40]) * factor + offset)
    assert message in refused("analyze", "maze", track, "--arena", write_arena(tmp_path / "a.yaml"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"arm_width": 100}, "shorter than it is wide"),
        ({"centre": [40, 0]}, "expected 60° to 120°"),
        ({"centre": "middle"}, "centre: `middle` is not valid"),
        ({"open_ends": [[55, 0], [0, 55]], "closed_ends": [[-55, 0], [0, -55]]}, "opposite"),
        ({"closed_ends": [[0, 55]]}, "two closed_ends"),
        ({"width": 3}, "unknown key `width`"),
        ({"format": 2}, "format"),
    ],
)
def test_invalid_arena_error_names_cause(tmp_path, overrides, message):
    arena = write_arena(tmp_path / "arena.yaml")
    arena.write_text(json.dumps(json.loads(arena.read_text()) | overrides))
    with pytest.raises(InputError, match=message):
        read_trial(write_track(tmp_path / "track.csv", POSITIONS), arena)


def test_multiple_animals_or_keypoints_require_selection(tmp_path):
    path, arena = tmp_path / "pair.csv", write_arena(tmp_path / "arena.yaml")
    speeds = {"a": 0, "b": 10}
    rows = (f"{t},{name},{speed * t},0,{t},0\n" for t in range(3) for name, speed in speeds.items())
    path.write_text("time,id,nose_x,nose_y,tail_x,tail_y\n" + "".join(rows))
    with pytest.raises(InputError, match="`animal` to one of a, b"):
        read_trial(path, arena)
    with pytest.raises(InputError, match="`keypoint` to one of nose, tail"):
        read_trial(path, arena, animal="b")
    assert score_trial(read_trial(path, arena, animal="b", keypoint="Nose"))["time_open_s"] == 2


def test_groups_table_assigns_group_labels(tmp_path):
    arena, groups = write_arena(tmp_path / "arena.yaml"), tmp_path / "groups.csv"
    groups.write_text("File;Treatment\nR1;saline\n")
    trial = read_trial(write_track(tmp_path / "r1.csv", POSITIONS), arena, groups=groups)
    assert trial.labels == {"group": "saline"}
    with pytest.raises(InputError, match=r"no row assigns a group to the file r2\.csv"):
        read_trial(write_track(tmp_path / "r2.csv", POSITIONS), arena, groups=groups)


def test_real_animals_match_reference_scores_apart_from_jumps_and_jitter(data, read_rows):
    """The reference scores every sample, so the same is done here for the two noisy files."""
    changed_files = []
    for expected in read_rows(data / "maze/reference.csv"):
        path = data / "maze" / expected["file"]
        trial = read_trial(path, path.parent / "arena.yaml")
        scores = pytest.approx([float(expected[name]) for name in STATISTIC_NAMES], abs=0.2)
        if [score_trial(trial)[name] for name in STATISTIC_NAMES] != scores:
            changed_files.append((path.stem, trial.quality.jump_samples))
            raw = read_tracking_file(path).tracks.of("animal")
            raw = dataclasses.replace(raw, time=raw.time - raw.time[0])
            tracks = Tracks({("rat", "centre"): raw[raw.time <= 300]})
            row = score_trial(dataclasses.replace(trial, tracks=tracks))
            assert [row[name] for name in STATISTIC_NAMES] == scores, path
    assert changed_files == [("m2_epm_track", 9), ("m4_epm_track", 4)]


def test_diagonal_maze_matches_anymaze_zone_columns(data, tmp_path, read_rows):
    path, arena = data / "maze/anymaze/EPM - Test 1.csv", tmp_path / "arena.yaml"
    arena.write_text(
        "centre: [318, 201]\narm_width: 47\n"
        "open_ends: [[158, 23], [475, 378]]\nclosed_ends: [[540, 6], [96, 397]]\n"
    )
    row, samples = score_trial(read_trial(path, arena, duration=600, margin=0)), read_rows(path)
    by_arm = [np.mean([int(sample[f"In Plane{n}"]) for sample in samples]) for n in range(1, 5)]
    expected = sorted([by_arm[0] + by_arm[2], by_arm[1] + by_arm[3]])
    actual = sorted([row["time_open_s"] / 600, row["time_closed_s"] / 600])
    assert actual == pytest.approx(expected, abs=0.06)
    assert row["outside_share"] < 0.01


def test_arena_accepts_tracked_landmarks_as_points(data, tmp_path):
    arena = tmp_path / "arena.yaml"
    arena.write_text(
        "centre: [ctl, ctr, cbl, cbr]\narm_width: 56\n"
        "closed_ends: [[tl, tr], [bl, br]]\nopen_ends: [[lt, lb], [rt, rb]]\n"
    )
    trial = read_trial(data / "maze/deeplabcut/EPM_15.csv", arena, fps=25)
    assert trial.arena.ends[0] == pytest.approx(225 + 468j, abs=3)
    assert score_trial(trial)["scored_s"] == pytest.approx(962 / 25 - trial.quality.lead_in_s)


def test_analyze_writes_scores_visits_figures_and_comparison(tmp_path, read_rows):
    for index, drug in enumerate(["none", "none", "<b>=diazepam", "<b>=diazepam"]):
        positions = [*[0] * 4 * (3 - index), *POSITIONS, *[-10] * 4 * index]
        write_track(tmp_path / f"rat{index}.csv", positions, f"# drug: {drug}\n")
    arena, output = write_arena(tmp_path / "arena.yaml"), tmp_path / "out"
    options = [f"--arena={arena}", "--set=group=Drug", "--set=time_bin=15", f"--out={output}"]
    assert main(["analyze", "maze", str(tmp_path), *options]) == 0
    open_times = [row["time_open_s"] for row in read_rows(output / "trials.csv")]
    assert open_times == ["6.0", "10.0", "14.0", "18.0"]
    assert len(read_rows(output / "visits.csv")) == 24
    assert len(read_rows(output / "time_bins.csv")) == 8
    effects = json.loads((output / "summary.json").read_text())["effects"]
    assert effects["time_open_s"]["<b>=diazepam"]["difference"] == 8
    figure_names = {path.name for path in (output / "figures").iterdir()}
    assert {"tracks.pdf", "heat_map.svg", "time_bins.csv"} <= figure_names
    assert "<b>=" not in (output / "report.html").read_text()


def test_analyzing_animals_does_not_import_numba(tmp_path):
    tracks = [write_track(tmp_path / f"rat{index}.csv", POSITIONS) for index in range(2)]
    options = [f"--arena={write_arena(tmp_path / 'arena.yaml')}", f"--out={tmp_path / 'out'}"]
    script = (
        "import sys; from ethobot.cli.main import main; "
        "assert main(sys.argv[1:]) == 0; assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, "analyze", "maze", *tracks, *options], check=True)
