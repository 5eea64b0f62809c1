"""The public Python API, used as a library."""

import html.parser
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ethobot
from ethobot.cli.main import main
from ethobot.registry import list_experiments
from ethobot_core.bags import Bag
from ethobot_core.findings import Findings

FORMAT_1 = Path(__file__).with_name("format_1")
TRACK_COLUMNS = ["time_s", "body", "keypoint", "x", "y", "z", "yaw"]
SHORT_STUDY = {"controller": "balance", "duration": 3}

requires_ros = pytest.mark.skipif(not importlib.util.find_spec("rclpy"), reason="needs rclpy")


@pytest.fixture(autouse=True)
def isolate_and_disable_figures(tmp_path, monkeypatch):
    """Rendering would dominate the test time. The manual's examples run with figures."""
    from ethobot_core.report import html

    write_report = html.write_report

    def write_bare_report(directory, title, findings, *arguments):
        return write_report(directory, title, Findings(findings.headline, []), *arguments)

    monkeypatch.setattr(html, "write_report", write_bare_report)
    monkeypatch.chdir(tmp_path)


def test_import_loads_no_dependencies():
    script = "import sys, ethobot; assert not {'numpy', 'ethobot.api'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
    assert all(getattr(ethobot, name).__name__ == name for name in ethobot.__all__)


def test_first_use_leaves_environment_unchanged():
    script = "import os, ethobot; old = {**os.environ}; ethobot.run_study; assert os.environ == old"
    environment = {name: value for name, value in os.environ.items() if "MALLOC" not in name}
    subprocess.run([sys.executable, "-P", "-c", script], check=True, env=environment)


def test_study_with_numpy_values_matches_command_line(capfd):
    keys = {"controller": np.str_("balance"), "duration": np.int64(3)}
    keys["max_speeds"] = np.array([0.04, 0.08])
    vary = {"load_mass": np.linspace(0.5, 1, 2)}
    result = ethobot.run_study("towing", keys, vary=vary, trial_count=np.int32(2))
    assert capfd.readouterr() == ("", "")
    options = "--set=controller=balance --set=duration=3 --set=max_speeds=[0.04,0.08] --trials=2"
    assert main(["study", "towing", *options.split(), "--vary=load_mass=0.5,1", "--out=cli"]) == 0
    assert result.trials.equals(ethobot.load_result("cli").trials)
    assert result.trials["load_mass"].to_list() == [0.5, 0.5, 1, 1]
    mean = result.summary["measures"]["speed_m_s"]["mean"]
    assert result.trials["speed_m_s"].mean() == pytest.approx(mean)
    with pytest.raises(ethobot.InputError, match=r"`study` stored no tracks.*run_trial"):
        result.get_tracks()


def test_edited_controller_is_reloaded_and_string_parameters_stay_text():
    speeds = []
    for speed in (0.01, 0.03):
        Path("mine.py").write_text(
            "PARAMS = {'label': ''}\n"
            f"def pull(params, *_): return {speed} if params.label == '007' else 0.0"
        )
        keys = {"controller": "mine.py:pull", "params": {"label": "007"}, "duration": 5}
        speeds.append(ethobot.run_study("towing", keys, trial_count=1).trials["speed_m_s"].item())
    assert 0 < speeds[0] < speeds[1]


def test_interrupt_propagates_and_study_resumes(monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("ethobot.workflows.study._write_report", raise_interrupt)
        with pytest.raises(KeyboardInterrupt, match="resume"):
            ethobot.run_study("towing", SHORT_STUDY, trial_count=2, output_directory="study")
    assert ethobot.run_study("towing", resume_directory="study").trials["seed"].to_list() == [0, 1]


@requires_ros
def test_repeated_trials_are_silent_and_restore_process_state(capfd):
    environment = dict(os.environ)
    handlers = [signal.getsignal(number) for number in signal.Signals]
    first = ethobot.run_trial("towing", {"duration": 2}, output_directory="first")
    second = ethobot.run_trial("towing", config_file=first.directory, output_directory=Path("b"))
    replay = ethobot.replay_recording("first")
    assert first.get_tracks().equals(second.get_tracks())
    assert replay.trials["identical"].to_list() == [True]
    assert replay.get_topic("/robot_1/cmd_vel_request").equals(
        first.get_topic("/robot_1/cmd_vel_request")
    )
    assert capfd.readouterr() == ("", "")
    assert dict(os.environ) == environment
    assert [signal.getsignal(number) for number in signal.Signals] == handlers


@requires_ros
def test_ros_graph_is_rejected_off_the_main_thread():
    with ThreadPoolExecutor(1) as executor:
        trial = executor.submit(ethobot.run_trial, "towing")
        replay = executor.submit(ethobot.replay_recording, FORMAT_1 / "results/towing")
    for future in (trial, replay):
        with pytest.raises(ethobot.RunError, match="main thread"):
            future.result()


def test_trained_model_is_usable_in_study():
    maze, keys = FORMAT_1 / "maze", {"controller": "markov", "duration": 40}
    model = ethobot.train_model(
        "maze", keys, data=maze / "track.csv", arena_file=maze / "arena.yaml"
    )
    study = ethobot.run_study("maze", {"model": model.directory, "duration": 5}, trial_count=1)
    assert study.trials.select("condition", "completed").rows() == [("markov", True)]


def test_pose_topic_and_tracks_match_bag_messages():
    result = ethobot.load_result(FORMAT_1 / "results/towing")
    poses = [message.pose for *_, message in Bag(result.directory).messages(["/load/pose"])]
    topic, tracks = result.get_topic("load/pose"), result.get_tracks()
    assert topic["x"].to_list() == [pose.position.x for pose in poses]
    yaw = [2 * np.arctan2(pose.orientation.z, pose.orientation.w) for pose in poses]
    np.testing.assert_allclose(topic["yaw"], yaw, atol=1e-12)
    assert tracks.columns == TRACK_COLUMNS
    assert tracks.filter(pl.col("body") == "load").select(topic.columns).equals(topic)
    with pytest.raises(ethobot.InputError, match=r"no topic /lod/pose; found .*/load/pose"):
        result.get_topic("/lod/pose")


@pytest.mark.parametrize("experiment", list_experiments())
def test_every_recorded_topic_is_readable_on_the_trial_clock(experiment):
    result = ethobot.load_result(FORMAT_1 / "results" / experiment)
    end_s = result.get_tracks()["time_s"].max()
    for topic in Bag(result.directory).topics:
        frame = result.get_topic(topic)
        assert frame.columns[0] == "time_s" and frame.width > 1
        assert frame["time_s"].is_between(0, end_s + 1e-9).all()


def test_analysis_tracks_are_read_from_any_working_directory(monkeypatch, tmp_path):
    shutil.copytree(FORMAT_1 / "maze", "lab")
    Path("lab/trials.csv").unlink()
    Path("lab/broken.csv").write_text(Path("lab/track.csv").read_text().partition("\n")[0])
    result = ethobot.analyze_files("maze", "lab", arena_file="lab/arena.yaml")
    assert result.trials["completed"].to_list() == [False, True] and result.warnings
    monkeypatch.chdir("lab")
    tracks = result.get_tracks()
    assert tracks.columns == [*TRACK_COLUMNS, "source"] and tracks["x"].std() > 0
    assert set(tracks["source"]) == {"lab/track.csv"}
    (tmp_path / "lab/track.csv").unlink()
    with pytest.raises(ethobot.InputError, match=r"track\.csv: no such file"):
        result.get_tracks()


def test_trials_keep_text_columns_as_text(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format": 1}))
    (tmp_path / "trials.csv").write_text(
        "source,animal,settle_s,cost,error\n1,007,,inf,\n2,8,,1,\n"
    )
    trials = ethobot.load_result(tmp_path).trials
    assert trials.row(0) == ("1", "007", None, np.inf, None)
    assert trials.dtypes == [pl.String, pl.String, pl.Float64, pl.Float64, pl.String]


def test_report_is_embedded_in_one_sandboxed_frame():
    note = '"></iframe><script>alert(1)</script>'
    result = ethobot.run_study("towing", SHORT_STUDY, trial_count=1, note=note)
    parser, tags = html.parser.HTMLParser(), []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(result._repr_html_())
    ((tag, attributes),) = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "")
    assert attributes["srcdoc"] == (result.directory / "report.html").read_text()
    assert "alert(1)" in attributes["srcdoc"] and "<script>" not in attributes["srcdoc"]


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        ("run_trial", ["towng"], {}, "towing"),
        ("run_trial", ["towing", {"duraton": 3}], {}, "duration"),
        ("run_trial", ["towing", ["duration=3"]], {}, "keys: expected a mapping"),
        ("run_trial", ["towing", {"rig": "rig.yaml"}], {}, "hardware"),
        ("run_study", ["towing", {"duration": np.nan}], {}, "duration"),
        ("run_study", ["towing"], {"vary": {"controller": "paper"}}, "list of values"),
        ("run_study", ["towing"], {"trial_count": 0}, "study.trials"),
        ("run_study", ["towing", {"backend": "hardware"}], {}, "ethobot study"),
        ("train_model", ["towing"], {}, "no model"),
        ("analyze_files", ["towing", []], {}, "at least one"),
        ("replay_recording", ["missing"], {}, "missing"),
        ("load_result", ["."], {}, "summary.json"),
    ],
)
def test_invalid_input_raises_and_writes_nothing(function, arguments, options, message, tmp_path):
    with pytest.raises(ethobot.InputError, match=message):
        getattr(ethobot, function)(*arguments, **options)
    assert not list(tmp_path.iterdir())


@requires_ros
def test_manual_examples_run_as_script_without_main_guard(checkout):
    page = (checkout / "docs/python-api.md").read_text(encoding="utf-8")
    Path("script.py").write_text("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    process = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert "keypoint" in process.stdout and "`duration`" in process.stdout
