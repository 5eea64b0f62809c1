"""Files that release 0.1.0 wrote still open and give the same results. See format_1/README.md."""

import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ethobot.cli.main import main
from ethobot_core.bags import Bag
from ethobot_core.graph.scene import Barrier

EXPERIMENTS = ("towing", "cable", "maze", "rats")
TOLERANCE = 1e-9
MODEL_CONTROLLERS = {
    "cable_fuzzy.json": "fuzzy",
    "maze_markov.json": "markov",
    "maze_paper.json": "paper",
    "maze_paper_open.json": "paper",
    "maze_stochastic.json": "stochastic",
    "rats_imitation.json": "imitation",
    "rats_paper.json": "paper",
}

requires_ros = pytest.mark.skipif(not importlib.util.find_spec("rclpy"), reason="requires rclpy")


@pytest.fixture(autouse=True)
def enter_fixture_copy(tmp_path, monkeypatch):
    """Make a copy of format_1/ the working directory, since `--resume` writes in place."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "format_1"))


def parse_cell(text):
    try:
        return float(text)
    except ValueError:
        return text


def assert_contains(actual, expected, location="root"):
    """Compare JSON-like data within `TOLERANCE`. A dict in `actual` may have additional keys."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), location
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{location}[{index}]")
    elif isinstance(expected, float):
        approximation = pytest.approx(expected, rel=TOLERANCE, abs=TOLERANCE, nan_ok=True)
        assert actual == approximation, location
    else:
        assert actual == expected, location


@pytest.fixture
def read_values(read_rows):
    """Return a function that reads a CSV file, with numeric cells as floats."""

    def read(path):
        rows = [{name: parse_cell(cell) for name, cell in row.items()} for row in read_rows(path)]
        assert rows, f"{path} has no rows"
        for row in rows:
            if "controller" in row:  # `run` writes the absolute path of a controller file.
                row["controller"] = Path(row["controller"]).name
        return rows

    return read


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


@pytest.fixture
def without_rats_barrier(monkeypatch):
    """Format 1 predates the barrier filter, which limits a few commands in a rats trial."""
    monkeypatch.setattr("rat_td.rig.make_barrier", lambda _: Barrier(0.2, 0.0, math.inf))
    # A worker process would not inherit that patch.
    monkeypatch.setattr("ethobot_core.experiment.Experiment.needs_process", lambda *_: False)


@pytest.mark.usefixtures("without_rats_barrier")
@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_seeded_study_gives_stored_rows(experiment, read_values):
    assert main(["study", experiment, f"--config=seeded/{experiment}/study.yaml", "--out=out"]) == 0
    assert_contains(read_values("out/trials.csv"), read_values(f"seeded/{experiment}/trials.csv"))


@pytest.mark.parametrize("experiment", EXPERIMENTS)
class TestResultDirectory:
    def test_analyze_gives_stored_row(self, experiment, ethobot, read_values):
        ethobot("analyze", experiment, f"results/{experiment}", "--out=out")
        expected = read_values(f"results/{experiment}/trials.csv")
        assert_contains(read_values("out/trials.csv"), expected)

    def test_replay_is_identical(self, experiment, ethobot, read_rows):
        ethobot("replay", f"results/{experiment}", "--no-ros", "--out=out")
        assert [row["identical"] for row in read_rows("out/trials.csv")] == ["true"]

    def test_export_writes_every_message(self, experiment, ethobot, read_values):
        body = {"towing": "load", "cable": "effector", "maze": "rat", "rats": "rat_1"}[experiment]
        ethobot("export", f"results/{experiment}", "--out=out")
        expected = [
            {"log_time_ns": log_time_ns, "pose.position.x": message.pose.position.x}
            for _, log_time_ns, message in Bag(f"results/{experiment}").messages([f"/{body}/pose"])
        ]
        assert_contains(read_values(f"out/{body}.pose.csv"), expected)

    @requires_ros
    def test_config_repeats_run(self, experiment, ethobot, read_values):
        ethobot("run", experiment, f"--config=results/{experiment}", "--out=out")
        expected = read_values(f"results/{experiment}/trials.csv")
        assert_contains(read_values("out/trials.csv"), expected)


@pytest.mark.usefixtures("without_rats_barrier")
@pytest.mark.parametrize("file_name", [*MODEL_CONTROLLERS, "cable.fis"])
def test_model_gives_stored_score(file_name):
    from ethobot.registry import load_experiment

    stored = read_json("models/scores.json")[file_name]
    experiment = load_experiment(stored["experiment"])
    config = experiment.config(stored["keys"])
    assert config.controller == MODEL_CONTROLLERS.get(file_name, "fuzzy")
    assert_contains(experiment.score(experiment.simulate(config)), stored["score"])


def test_cable_model_exports_stored_fis(ethobot):
    ethobot("export", "models/cable_fuzzy.json", "--out=out")
    assert Path("out/cable.fis").read_text() == Path("models/cable.fis").read_text()


def test_config_repeats_finished_study(ethobot, read_values):
    shutil.rmtree("controllers")  # The study must use its copy in inputs/.
    ethobot("study", "towing", "--config=studies/towing_finished", "--out=out")
    expected = read_values("studies/towing_finished/trials.csv")
    assert_contains(read_values("out/trials.csv"), expected)


@pytest.mark.parametrize(
    ("experiment", "expected_file", "column"),
    [
        ("towing", "studies/towing_finished/trials.csv", "speed_m_s"),
        ("rats", "studies/rats_expected.csv", "own_motion_w1"),
    ],
)
def test_interrupted_study_resumes(experiment, expected_file, column, ethobot, read_values):
    directory = Path(f"studies/{experiment}_interrupted")
    expected = read_values(expected_file)
    # A sentinel in the first stored trial distinguishes reading it from recomputing it.
    checkpoint = directory / "checkpoint.jsonl"
    stored_value = json.dumps(expected[0][column])
    assert stored_value in checkpoint.read_text()
    checkpoint.write_text(checkpoint.read_text().replace(stored_value, "0.125", 1))
    expected[0][column] = 0.125

    ethobot("study", experiment, f"--resume={directory}")
    assert_contains(read_values(directory / "trials.csv"), expected)
    assert not checkpoint.exists()


@pytest.mark.parametrize("experiment", ["cable", "maze"])
def test_interrupted_training_resumes(experiment, ethobot):
    ethobot("train", experiment, f"--resume=trainings/{experiment}_interrupted")
    expected = read_json(f"trainings/{experiment}_expected.json")
    assert_contains(read_json(f"trainings/{experiment}_interrupted/model.json"), expected)


@requires_ros
def test_interrupted_hardware_study_resumes_with_stored_rig(ethobot, read_values, tmp_path):
    """The stored rig and calibrations use the emulator's devices. No trial is started."""
    directory = Path("studies/hardware_interrupted")
    expected = read_values(directory / "trials.csv")
    (directory / "trials.csv").unlink()
    environment = os.environ | {
        "ROS_DOMAIN_ID": "101",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "XDG_STATE_HOME": str(tmp_path),
    }
    command = [sys.executable, "-P", "-m", "ethobot.hardware.emulated_rig", "rig/rig.yaml"]
    command += ["devices", "--set=max_speeds=[0.06]"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as emulator:
        assert "rig.yaml" in emulator.stdout.readline()
        for device in ("robot_1", "camera.y4m"):
            Path("rig", device).symlink_to(Path("devices", device).absolute())
        ethobot("study", "towing", f"--resume={directory}", input="q\n", env=environment)
    assert_contains(read_values(directory / "trials.csv"), expected)
    assert (directory / "checkpoint.jsonl").exists()


def test_tracker_config_gives_rendered_poses(ethobot, read_values):
    ethobot("track", "tracker/frame.png", "--config=tracker/tracker.yaml", "--out=out")
    rows = read_values("out/detections.csv")
    assert {row["body"]: (row["x_m"], row["y_m"], row["yaw_rad"]) for row in rows} == {
        "load": pytest.approx((0, 0, 0), abs=0.01),
        "robot_1": pytest.approx((0.3, 0.1, 1), abs=0.01),
    }


def test_maze_arena_gives_stored_row(ethobot, read_values):
    options = ["--arena=maze/arena.yaml", "--set=duration=40", "--out=out"]
    ethobot("analyze", "maze", "maze/track.csv", *options)
    assert_contains(read_values("out/trials.csv"), read_values("maze/trials.csv"))
