"""One input for each kind of fault, and real files that must not be refused."""

import json
import re

import pytest

from ethobot.cli.main import main
from ethobot_core.errors import InputError

WALK = {"open_time_percent": 23.5, "entries_open": 1, "entries_closed": 2, "latency_open_s": 25.6}


@pytest.fixture
def score_case(cases, score_paths):
    def score_case(name, **keys):
        maze = cases / "maze"
        return score_paths("maze", maze / f"{name}.csv", maze / "arena.yaml", fps=10.0, **keys)[0]

    return score_case


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("landmark", WALK),
        ("simba", WALK),
        ("anymaze_posn", WALK),
        ("lead_in", WALK | {"lead_in_s": 20, "low_confidence_samples": 200}),
        ("jumps", {"entries_open": 0, "distance_m": 0.5, "jump_samples": 3}),
        ("starts_open", {"latency_open_s": 0}),
    ],
)
def test_maze_case_gives_true_scores(score_case, name, expected):
    row = score_case(name)
    assert row["completed"]
    assert {column: row[column] for column in expected} == pytest.approx(expected)


@pytest.mark.parametrize("keys", [{}, {"animal": "track_0"}, {"animal": "track_1"}])
def test_fragments_of_one_animal_are_joined(score_case, keys):
    row = score_case("fragments", **keys)
    assert {column: row[column] for column in WALK} == pytest.approx(WALK, abs=0.5)
    assert row["joined_fragments"] == 2


def test_jitter_on_a_boundary_adds_no_entries_or_distance(score_case):
    row = score_case("jitter")
    assert row["entries_open"] + row["entries_closed"] <= 1
    assert row["distance_m"] <= 0.3


def test_two_animals_are_scored_only_by_name(score_case):
    with pytest.raises(InputError, match="repeated times; set `animal` to one of a, b"):
        score_case("two_animals")
    assert [score_case("two_animals", animal=name)["entries_open"] for name in "ab"] == [1, 0]


def test_repeated_times_under_an_unknown_heading_are_refused(cases, score_paths, tmp_path):
    path = tmp_path / "pair.csv"
    path.write_text((cases / "maze/two_animals.csv").read_text().replace("mouse", "who"))
    with pytest.raises(InputError, match=r"pair\.csv: 600 times are repeated"):
        score_paths("maze", path, cases / "maze/arena.yaml")


def test_milliseconds_are_refused_until_the_heading_has_the_unit(cases, score_paths, tmp_path):
    path, arena = cases / "maze/milliseconds.csv", cases / "maze/arena.yaml"
    with pytest.raises(InputError, match=r"steps of 33, .*`timestamp \(ms\)`"):
        score_paths("maze", path, arena)
    (tmp_path / "a.csv").write_text(path.read_text().replace("timestamp", "timestamp (ms)"))
    (row,) = score_paths("maze", tmp_path / "a.csv", arena)
    assert row["scored_s"] == pytest.approx(60, abs=0.1)


@pytest.mark.parametrize("name_format", ["{1}_{0}", "rat_{2}_{1}", "{1}{2}", "{0}{1}"])
def test_other_keypoint_affixes_give_the_same_scores(cases, score_paths, tmp_path, name_format):
    def rename(match):
        return name_format.format(match[1], match[2].title(), "AB".index(match[1]))

    original, renamed = cases / "rats/pair_prefixed.csv", tmp_path / "pair.csv"
    renamed.write_text(re.sub(r"([AB])_(\w+)", rename, original.read_text()))
    expected, row = (score_paths("rats", path, fps=10.0)[0] for path in (original, renamed))
    assert row["partner_distance_w1"] == expected["partner_distance_w1"]


def test_fragments_of_two_animals_are_joined(cases, score_paths, tmp_path):
    original = cases / "rats/pair_prefixed.csv"
    lines = ["track,frame_idx,nose.x,nose.y,nose.score,body.x,body.y,body.score,tail.x,tail.y"]
    for frame, line in enumerate(original.read_text().splitlines()[3:]):
        for animal in range(2):
            track = animal + 2 * ((frame + 15 * animal) // 40)
            lines.append(f"track_{track},{frame},{','.join(line.split(',')[1 + 9 * animal :][:8])}")
    (path := tmp_path / "pair.csv").write_text("\n".join(lines))
    expected, row = (score_paths("rats", file, fps=10.0)[0] for file in (original, path))
    assert row["joined_fragments"] == 7
    assert row["partner_distance_w1"] == expected["partner_distance_w1"]


def test_keypoint_prefixes_name_the_animals(cases, score_paths):
    (row,) = score_paths("rats", cases / "rats/pair_prefixed.csv", fps=10.0)
    assert (row["animals"], row["completed"]) == ("A, B", True)


@pytest.mark.parametrize(
    ("name", "column", "count"),
    [("zero_poses", "invalid_samples", 100), ("clock_step", "clock_steps", 1)],
)
def test_bag_case_gives_true_scores(cases, score_paths, name, column, count):
    (row,) = score_paths("towing", cases / "bags" / name)
    assert (row["speed_m_s"], row["distance_m"]) == pytest.approx((0.05, 1.74), rel=1e-3)
    assert (row[column], row["completed"]) == (count, True)


def test_analyze_reports_changes_folds_groups_and_repeats_from_config(
    cases, tmp_path, capsys, read_rows, monkeypatch
):
    monkeypatch.setattr("ethobot_core.analysis.comparison._MAX_PLOTTED_GROUPS", 0)
    (files := tmp_path / "files").mkdir()
    header, *lines = (cases / "maze/jumps.csv").read_text().splitlines()
    sparse = [line if i % 10 < 3 else f"{i / 10},," for i, line in enumerate(lines)]
    for index, (drug, rows) in enumerate(
        [("Saline", lines), ("saline", lines), ("saline", sparse)]
    ):
        (files / f"{index}.csv").write_text("\n".join([f"# drug: {drug}", header, *rows]))
    options = [f"--arena={cases}/maze/arena.yaml", "--group-by=drug", f"--out={tmp_path}/a"]
    assert main(["analyze", "maze", str(files), *options]) == 0
    assert "rejected 3 reached at an impossible speed" in capsys.readouterr().err
    assert (
        main(["analyze", "maze", str(files), f"--config={tmp_path}/a", f"--out={tmp_path}/b"]) == 0
    )
    for name in "ab":
        summary = json.loads((tmp_path / name / "summary.json").read_text())
        counts = {k: v["distance_m"]["n"] for k, v in summary["conditions"].items()}
        assert counts == {"drug=Saline": 2}
        assert "rejected 3" in summary["plausibility"][str(files / "0.csv")][0]
    rows = read_rows(tmp_path / "a/trials.csv")
    assert [row["jump_samples"] for row in rows[:2]] == ["3", "3"]
    assert rows[2]["error"].startswith("mostly missing: 70%")


def test_config_of_an_analysis_restores_its_remap(cases, tmp_path, read_rows, monkeypatch):
    monkeypatch.setattr("ethobot_core.report.html.write_report", lambda directory, *_: directory)
    command = ["analyze", "cable", str(cases / "bags/clock_step")]
    options = ["--remap=/load/pose:=/effector/pose", "--set=target=[0.1,0]"]
    assert main([*command, *options, f"--out={tmp_path}/a"]) == 0
    assert main([*command, f"--config={tmp_path}/a", f"--out={tmp_path}/b"]) == 0
    assert read_rows(tmp_path / "a/trials.csv") == read_rows(tmp_path / "b/trials.csv")


def test_real_lead_in_is_not_scored(cases, data, score_paths):
    arena = cases / "maze/arena_EPM_15.yaml"
    (row,) = score_paths("maze", data / "maze/deeplabcut", arena, fps=25.0)
    assert row["completed"] and 22 <= row["time_open_s"] <= 23.5


def test_real_tracks_are_refused_with_a_misplaced_arena(cases, data, refused):
    arguments = data / "maze/anymaze", "--arena", cases / "maze/arena_misplaced.yaml"
    assert "the track runs beside the arms" in refused("analyze", "maze", *arguments)


@pytest.mark.parametrize(
    ("experiment", "directory", "trial_count", "max_rejected_share"),
    [
        ("maze", "maze/rats_ethovision", 4, 0),
        ("maze", "maze/mice_csv", 5, 0.006),
        ("maze", "maze/anymaze", 2, 0.001),
        ("towing", "towing/OHCData", 50, 0.003),
        ("rats", "rats/rat_pairs", 20, 0.03),
        ("rats", "rats/mouse_pair_sleap", 1, 0.003),
    ],
)
def test_real_sets_are_not_refused(
    cases, data, score_paths, experiment, directory, trial_count, max_rejected_share
):
    arena = data / directory / "arena.yaml" if experiment == "maze" else None
    if directory == "maze/anymaze":
        arena = cases / "maze/arena_anymaze.yaml"
    rows = score_paths(experiment, data / directory, arena)
    assert [row["completed"] for row in rows] == [True] * trial_count
    assert max(row["rejected_share"] for row in rows) <= max_rejected_share
    assert not any(row["clock_steps"] for row in rows)
