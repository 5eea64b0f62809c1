"""`ethobot analyze` on trials from several back ends, some of them damaged or aborted."""

import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from ethobot.cli.main import main
from ethobot_core.bags import BagWriter, get_standard_typestore
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.model import get_shipped_model

TYPES = get_standard_typestore().types
SPEEDS = {"fast": [0.040, 0.041, 0.045], "hardware": [0.030, 0.036, 0.034, 0.031]}


def write_trial(directory, speed, config="", topic="/load/pose", **summary):
    """Write a trial in which the load moves at `speed` m/s, and return its MCAP file."""
    writer = BagWriter(directory / "bag")
    writer.add_topic(topic, "geometry_msgs/msg/PoseStamped")
    for tick in range(100):
        stamp = TYPES["builtin_interfaces/msg/Time"](*divmod(tick * 10**8, 10**9))
        pose = TYPES["geometry_msgs/msg/Pose"](
            TYPES["geometry_msgs/msg/Point"](speed * tick / 10, 0, 0),
            TYPES["geometry_msgs/msg/Quaternion"](0, 0, 0, 1),
        )
        message = TYPES["geometry_msgs/msg/PoseStamped"](
            TYPES["std_msgs/msg/Header"](stamp, "map"), pose
        )
        data = get_standard_typestore().serialize_cdr(message, message.__msgtype__)
        writer.write(topic, tick * 10**8, bytes(data))
        if tick % 25 == 0:
            writer.flush()
    writer.close()
    (directory / "config.yaml").write_text(config or "seed: 0")
    (directory / "summary.json").write_text(
        json.dumps({"format": 1, "experiment": "towing"} | summary)
    )
    return directory / "bag/bag_0.mcap"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    for backend, speeds in SPEEDS.items():
        for seed, speed in enumerate(speeds):
            write_trial(runs / backend / f"day {seed}", speed, f"backend: {backend}\nseed: {seed}")
    hardware_config = "backend: hardware"
    write_trial(runs / "bad/aborted", 0.5, hardware_config, run={"failure": "tracking is lost"})
    write_trial(runs / "bad/discarded", 0.5, hardware_config, excluded="discarded: rope snagged")
    truncated = write_trial(runs / "bad/cut", 0.5, hardware_config)
    truncated.write_bytes(truncated.read_bytes()[:4000])
    write_trial(runs / "bad/garbage", 0.5, hardware_config).write_bytes(b"garbage")
    write_trial(runs / "other/maze", 0.5, experiment="maze")
    write_trial(runs / "other/replay", 0.5, command="replay towing")
    return runs


@pytest.fixture(autouse=True)
def disable_plots(monkeypatch):
    monkeypatch.setattr("ethobot_core.analysis.comparison._MAX_PLOTTED_GROUPS", 0)


def run_analysis(tmp_path, *arguments):
    assert main(["analyze", "towing", *map(str, arguments), "--out", str(tmp_path / "out")]) == 0
    return json.loads((tmp_path / "out/summary.json").read_text())


@pytest.mark.parametrize("keys", [("--group-by", "Backend"), ()])
def test_backends_are_grouped_and_damaged_trials_are_marked(runs, tmp_path, read_rows, keys):
    summary = run_analysis(tmp_path, runs, runs / "fast/day 0/bag", *keys)
    for backend, speeds in SPEEDS.items():
        mean = summary["conditions"][f"backend={backend}"]["speed_m_s"]
        assert (mean["n"], mean["mean"]) == pytest.approx((len(speeds), np.mean(speeds)))
    welch = stats.ttest_ind(*SPEEDS.values(), equal_var=False)
    assert summary["effects"]["speed_m_s"]["backend=hardware"]["p"] == pytest.approx(welch.pvalue)
    rows = read_rows(tmp_path / "out/trials.csv")
    errors = [row["error"] for row in rows if row["completed"] == "false"]
    causes = "tracking is lost", "truncated", "rope snagged", "not an MCAP file"
    assert all(cause in error for cause, error in zip(causes, errors, strict=True))
    assert (len(rows), summary["measures"]["speed_m_s"]["n"], len(summary["skipped"])) == (11, 7, 2)


def test_groups_with_shared_seeds_use_paired_test(tmp_path):
    speeds = {10: [0.03, 0.05, 0.04], 2: [0.031, 0.052, 0.041]}
    for mass, values in speeds.items():
        for seed, speed in enumerate(values):
            write_trial(tmp_path / f"runs/{speed}", speed, f"load_mass: {mass}\nseed: {seed}")
    summary = run_analysis(tmp_path, tmp_path / "runs", "--group-by", "load_mass")
    effect = summary["effects"]["speed_m_s"]["load_mass=10.0"]
    assert effect["p"] == pytest.approx(stats.ttest_rel(*speeds.values()).pvalue)


def test_named_study_is_compared_with_hardware_trials(runs, tmp_path):
    study = tmp_path / "study"
    arguments = "--trials", "3", "--set", "duration=3", "--vary", "load_mass=1,2"
    assert main(["study", "towing", *arguments, "--out", str(study)]) == 0
    summary = run_analysis(tmp_path, runs / "hardware", study)
    pooled = json.loads((study / "summary.json").read_text())["measures"]
    assert summary["conditions"]["backend=fast"] == pooled
    assert summary["conditions"]["backend=hardware"]["speed_m_s"]["n"] == 4
    assert "differ in load_mass;" in summary["warnings"][0]


def test_pooled_trials_with_different_keys_give_warning(tmp_path):
    for mass in (1, 2):
        write_trial(tmp_path / f"runs/{mass}", 0.04, f"load_mass: {mass}\nseed: {mass}")
    assert "differ in load_mass;" in run_analysis(tmp_path, tmp_path / "runs")["warnings"][0]


def test_tracking_files_are_not_pooled_with_simulated_trials(runs, data, tmp_path):
    lab_files = data / "towing/OHCData/2Robot/Stepping"
    groups = run_analysis(tmp_path, runs / "fast", lab_files, "--group-by", "condition")[
        "conditions"
    ]
    assert {label: group["speed_m_s"]["n"] for label, group in groups.items()} == {
        "condition=2Robot/Stepping6_12, backend=outside ethobot": 5,
        "condition=2Robot/Stepping8, backend=outside ethobot": 5,
        "condition=unknown, backend=fast": 3,
    }


@pytest.mark.parametrize("keys", [("--set=group=Diet", "--group-by=group"), ("--group-by=diet",)])
def test_grouping_by_header_field_is_repeatable_from_config(data, tmp_path, keys):
    rats = data / "maze/rats_ethovision"
    command = ["analyze", "maze", str(rats), keys[-1]]
    assert main([*command, *keys[:-1], f"--arena={rats}/arena.yaml", f"--out={tmp_path}/a"]) == 0
    assert main([*command, f"--config={tmp_path}/a/config.yaml", f"--out={tmp_path}/b"]) == 0
    first, repeated = (json.loads((tmp_path / name / "summary.json").read_text()) for name in "ab")
    assert [label.partition("=")[2] for label in first["conditions"]] == ["Control", "Experimental"]
    assert repeated["conditions"] == first["conditions"]


def test_training_config_reuses_its_data_paths(data, tmp_path):
    mice = data / "maze/mice_csv"
    first = [f"--data={mice}", f"--arena={mice}/arena.yaml", "--set=controller=markov"]
    assert main(["train", "maze", *first, f"--out={tmp_path}/a"]) == 0
    assert main(["train", "maze", f"--config={tmp_path}/a/config.yaml", f"--out={tmp_path}/b"]) == 0
    assert (tmp_path / "a/model.json").read_text() == (tmp_path / "b/model.json").read_text()


def test_overriding_controller_discards_stored_model(tmp_path, capsys):
    study = ["study", "maze", "--trials=2", "--set=duration=5", "--set=study.design=custom"]
    first = ["--set=controller=markov", f"--set=model={get_shipped_model(MazeConfig('markov'))}"]
    assert main([*study, *first, f"--out={tmp_path}/a"]) == 0
    repeat = [f"--config={tmp_path}/a", "--set=controller=paper", f"--out={tmp_path}/b"]
    assert main([*study, *repeat]) == 0
    assert "with paper." in capsys.readouterr().out


def test_overrides_do_not_change_recorded_config(runs, tmp_path, read_rows):
    summary = run_analysis(tmp_path, runs / "fast/day 1", "--set=controller=balance", "--seed=9")
    (row,) = read_rows(tmp_path / "out/trials.csv")
    assert (row["controller"], row["seed"]) == ("paper", "1")
    assert "keep the controller, seed" in summary["warnings"][0]


def test_short_maze_trial_is_marked_incomplete(data, tmp_path, read_rows):
    mice = data / "maze/mice_csv"
    lines = (mice / "f1_epm_track.csv").read_bytes().splitlines(keepends=True)
    (tmp_path / "short.csv").write_bytes(b"".join(lines[: len(lines) // 4]))
    arguments = [mice, tmp_path / "short.csv", f"--arena={mice}/arena.yaml", f"--out={tmp_path}/a"]
    assert main(["analyze", "maze", *map(str, arguments)]) == 0
    rows = read_rows(tmp_path / "a/trials.csv")
    assert [row["completed"] for row in rows] == ["true"] * 5 + ["false"]
    assert "a shorter `duration`" in rows[-1]["error"]


def test_controller_files_are_grouped_by_content(tmp_path):
    for seed, code in enumerate("aab"):
        write_trial(tmp_path / f"runs/{seed}", 0.04, f"controller: law.py:pull\nseed: {seed}")
        (tmp_path / f"runs/{seed}/law.py").write_text(code)
    groups = run_analysis(tmp_path, tmp_path / "runs", "--group-by", "controller")["conditions"]
    assert [group["speed_m_s"]["n"] for group in groups.values()] == [2, 1]


def test_truncated_bag_is_analyzed_with_warning_without_ros(runs, tmp_path, read_rows):
    script = "import sys; sys.modules['rclpy'] = None; import ethobot.__main__"
    arguments = "analyze", "towing", runs / "bad/cut/bag/bag_0.mcap", "--out", tmp_path / "out"
    process = subprocess.run(
        [sys.executable, "-P", "-c", script, *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0 and "up to its last complete chunk" in process.stderr
    assert float(read_rows(tmp_path / "out/trials.csv")[0]["speed_m_s"]) == pytest.approx(0.5)


def test_paths_without_valid_trials_are_rejected(runs, refused, tmp_path):
    write_trial(tmp_path / "vicon", 0.1, topic="/vicon/bar")
    (tmp_path / "empty").mkdir()
    for arguments, cause in (
        ([tmp_path / "vicon"], "/vicon/bar (PoseStamped)"),
        ([runs, "--remap", "/vicon/bar"], "RECORDED:=EXPECTED"),
        ([runs, "--group-by", "controler"], "did you mean `controller`"),
        ([runs / "other/maze"], "a trial of `maze`"),
        ([runs / "bad/garbage"], "not an MCAP file"),
        ([runs, tmp_path / "empty"], "no bags"),
    ):
        assert cause in refused("analyze", "towing", *arguments)
