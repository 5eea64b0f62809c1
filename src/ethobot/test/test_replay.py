"""Replay and analysis of trials that were recorded on the ROS graph."""

import contextlib
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from ethobot.cli.main import main
from ethobot.registry import list_experiments
from ethobot_core.bags import Bag, BagWriter, get_standard_typestore, read_signals
from ethobot_core.bags.image_compression import COMPRESSED_IMAGE_TYPE
from ethobot_core.errors import InputError
from ethobot_core.findings import Plot
from ethobot_core.io.csv_writer import write_columns
from ethobot_core.messages import POSE
from ethobot_core.replay.timeline import Messages, Steps
from ethobot_core.types import Signal
from tag_tracker.calibration.camera_model import Camera, CameraPose, write_camera_pose
from tag_tracker.config import Body, TrackerSetup, write_setup
from tag_tracker.emulation.renderer import Renderer

pytest.importorskip("rclpy")

USER_CONTROLLER = """
PARAMS = {"gain": 0.01}

def pull(params, state, observation, dt):
    return params.gain * observation.force
"""


@pytest.fixture(autouse=True)
def disable_rendering(monkeypatch):
    """Write only msg figure's data, since rendering would dominate the test time."""

    def write_report(directory, _title, findings, *_):
        (directory / "figures").mkdir()
        for item in (item for section in findings.sections for item in section.items):
            if isinstance(item, Plot):
                write_columns(directory / f"figures/{item.name}.csv", item.data)
        return directory

    monkeypatch.setattr("ethobot_core.report.html.write_report", write_report)


@pytest.fixture(scope="module")
def record_trial(tmp_path_factory):
    """Return a function that records a short trial of an experiment, once per module."""
    runs = tmp_path_factory.mktemp("runs")

    def run(name):
        if not (runs / name).exists():
            assert main(["run", name, "--seed=3", "--set=duration=6", f"--out={runs / name}"]) == 0
        return runs / name

    return run


@pytest.fixture
def run_command(tmp_path, read_rows):
    """Run a command in this process, and return the only row of its `trials.csv`."""

    def run(*arguments, output_name="out"):
        assert main([*map(str, arguments), "--out", str(tmp_path / output_name)]) == 0
        (row,) = read_rows(tmp_path / output_name / "trials.csv")
        return row

    return run


def read_plot_data(directory):
    """Return the numbers in msg figure's CSV. Labels are omitted, as they may name the source."""
    return {
        file.name: re.findall(r"(?m)(?:^|,)(-?[0-9][0-9.e+-]*)(?=,|$)", file.read_text())
        for file in directory.glob("figures/*.csv")
    }


@pytest.mark.parametrize("name", list_experiments())
def test_replay_and_analysis_reproduce_recorded_commands_and_figures(
    record_trial, run_command, read_rows, tmp_path, name
):
    run = record_trial(name)
    (live_row,) = read_rows(run / "trials.csv")
    row = run_command("replay", run)
    assert (row["identical"], row["max_difference"]) == ("true", "0.0")
    assert int(row["ticks"]) == json.loads((run / "summary.json").read_text())["run"]["ticks"]
    assert live_row.items() <= run_command("analyze", name, run, output_name="analysis").items()
    figures = read_plot_data(run)
    assert figures and figures == read_plot_data(tmp_path / "analysis")


@pytest.mark.parametrize(
    ("name", "team", "topic"),
    [
        ("towing", "max_speeds=[0.04,0.06,0.09]", "/robot_4/cmd_vel"),
        ("cable", "robots=6", "/robot_6/voltage"),
    ],
)
def test_replay_with_other_team_size_is_not_identical(
    record_trial, run_command, capsys, name, team, topic
):
    row = run_command("replay", record_trial(name), "--no-ros", "--set", team)
    assert row["identical"] == "false" and topic in capsys.readouterr().out


def test_other_controller_receives_recorded_sensor_data(
    record_trial, run_command, read_rows, tmp_path
):
    run = record_trial("towing")
    (tmp_path / "own.py").write_text(USER_CONTROLLER)
    options = "--set", f"controller={tmp_path}/own.py:pull", "--set", "params.gain=0.02"
    assert run_command("replay", run, "--no-ros", *options)["identical"] == "false"
    rows = read_rows(tmp_path / "out/commands.csv")
    requested = [float(row["/robot_2/cmd_vel_request twist.linear.x replayed"]) for row in rows]
    forces = [msg.wrench.force.x for *_, msg in Bag(run).messages(["/robot_2/rope_force"])]
    assert max(forces) > 0 and requested == [0.02 * force for force in forces]


def test_external_bag_with_jitter_and_dropped_samples_replays(record_trial, run_command, tmp_path):
    """The bag has other topic names, wall-clock stamps, no requests and no config."""
    types, rng = get_standard_typestore(), np.random.default_rng(0)
    source, writer = Bag(record_trial("towing")), BagWriter(tmp_path / "lab")
    names = {t: t.replace("odom", "wheels") for t in source.topics if t.startswith("/robot")}
    names = {topic: name for topic, name in names.items() if "request" not in topic}
    for topic, time_ns, message in source.messages(names):
        is_sensor = "cmd_vel" not in topic
        if is_sensor and 4e9 < time_ns < 5e9 and rng.random() < 0.3:
            continue
        time_ns += 1_700_000_000 * 10**9 - is_sensor * int(rng.integers(1, 900_000))
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(time_ns, 10**9)
        writer.add_topic(names[topic], message.__msgtype__)
        writer.write(
            names[topic], time_ns, bytes(types.serialize_cdr(message, message.__msgtype__))
        )
    writer.close()
    remaps = [f"--remap=/robot_{n}/wheels:=/robot_{n}/odom" for n in (1, 2, 3, 4)]
    options = "--experiment", "towing", "--seed", 3, "--no-ros"
    row = run_command("replay", tmp_path / "lab", *options, *remaps)
    assert int(row["ticks"]) >= 119
    assert row["identical"] == "true" or float(row["first_difference_s"]) >= 4


@pytest.fixture
def camera_recording(record_trial, tmp_path):
    """Write the first 0.5 s of a cable trial, with a tracker config and two camera topics."""
    types, source = get_standard_typestore(), Bag(record_trial("cable"))
    body = Body("effector", 0, size=0.12, height=0.0)
    setup = TrackerSetup(
        Camera.from_field_of_view(480, 360, 0.7), CameraPose((0.0, 0.0, 2.0)), (body,)
    )
    run = shutil.copytree(
        source.path.parent, tmp_path / "run", ignore=shutil.ignore_patterns("bag")
    )
    tracker = write_setup(setup, run / "inputs")
    tracker.write_text(tracker.read_text().replace("topic: null", "topic: /camera/image_raw"))
    writer, renderer = BagWriter(run / "bag"), Renderer(setup)
    for topic, time_ns, message in source.messages(set(source.topics) - {"/clock"}):
        if time_ns > 5e8:
            break
        messages = {topic: message}
        if topic == "/effector/pose":
            pixels = renderer.render({"effector": (*POSE.decode(message)[:2], 0.0)})
            messages["/camera/image_raw/compressed"] = types.types[COMPRESSED_IMAGE_TYPE](
                message.header, "jpeg", np.ravel(cv2.imencode(".jpg", pixels)[1])
            )
        for name, msg in messages.items():
            writer.add_topic(name, msg.__msgtype__)
            writer.write(name, time_ns, bytes(types.serialize_cdr(msg, msg.__msgtype__)))
    writer.add_topic("/side/image_raw/compressed", COMPRESSED_IMAGE_TYPE)
    writer.close()
    return run


def test_retracking_that_detects_no_body_is_rejected(camera_recording, refused, tmp_path):
    write_camera_pose(CameraPose((0.0, 0.0, 3.0)), tmp_path / "high.yaml")
    message = refused("replay", camera_recording, "--no-ros", "--arena", tmp_path / "high.yaml")
    assert "/effector/pose" in message and "not 120 mm" in message
    no_bodies = camera_recording / "inputs/bare.yaml"
    no_bodies.write_text("{camera: camera.yaml, arena: arena.yaml, topic: /camera/image_raw}")
    assert "`bodies`" in refused("replay", camera_recording, "--no-ros", "--tracker", no_bodies)


def test_retracking_applies_new_arena_calibration(
    camera_recording, run_command, read_rows, tmp_path
):
    write_camera_pose(CameraPose((0.03, 0.0, 2.0)), tmp_path / "moved.yaml")
    row = run_command("replay", camera_recording, "--no-ros", "--arena", tmp_path / "moved.yaml")
    tracks = read_rows(tmp_path / "out/tracks.csv")
    x = [float(track["x_m"]) for track in tracks if track["body"] == "effector"]
    recorded_x = read_signals(camera_recording, {})["/effector/pose"].values[:, 0]
    np.testing.assert_allclose(x, recorded_x + 0.03, atol=0.001)
    assert row["identical"] == "false"


def test_replay_rejects_backend_hardware_domain_and_missing_sensors(
    record_trial, refused, tmp_path, monkeypatch
):
    run = record_trial("towing")
    assert "moves nothing" in refused("replay", run, "--backend", "hardware")
    monkeypatch.setenv("ROS_DOMAIN_ID", "7")
    assert "real robots may be using" in refused("replay", run, "--set", "domain=7")
    message = refused("replay", run, "--set", "max_speeds=[0.1, 0.1, 0.1, 0.1, 0.1]")
    assert "/robot_5/odom" in message and "/robot_4/odom (Odometry)" in message
    assert "--experiment" in refused("replay", shutil.copytree(run / "bag", tmp_path / "bare"))


def test_killed_run_leaves_replayable_bag(run_command, tmp_path):
    output = tmp_path / "killed"
    arguments = "run", "towing", "--set", "real_time=true", "--set", "max_speeds=[0.05]"
    process = subprocess.Popen([sys.executable, "-P", "-m", "ethobot", *arguments, "--out", output])
    try:
        pose_count, deadline = 0, time.monotonic() + 200
        while pose_count < 20 and time.monotonic() < deadline:
            time.sleep(0.2)
            with contextlib.suppress(InputError):
                pose_count = len(read_signals(output / "bag", {})["/load/pose"].time)
    finally:
        process.kill()
    assert process.wait() == -signal.SIGKILL
    bag = Bag(output)
    poses = read_signals(bag, {})["/load/pose"]
    assert len(poses.time) >= pose_count >= 20 and "truncated" in bag.warnings[0]
    with AnyReader([output / "bag"]) as reader:
        assert sum(info.topic == "/load/pose" for info, *_ in reader.messages()) == len(poses.time)
    assert run_command("replay", output, "--no-ros")["identical"] == "true"


def test_full_disk_ends_trial_and_keeps_bag(tmp_path, monkeypatch, capfd):
    def get_disk_usage(_):
        written = sum(file.stat().st_size for file in tmp_path.glob("full/bag/*.mcap"))
        return SimpleNamespace(free=10**6 if written > 50_000 else 10**12)

    arguments = ["run", "towing", "--set", "duration=3000", "--out", str(tmp_path / "full")]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=110 * 10**6))
    assert main(arguments) == 1 and not (tmp_path / "full").exists()
    assert "the disk has 110 MB free" in capfd.readouterr().err
    monkeypatch.setattr(shutil, "disk_usage", get_disk_usage)
    assert main(arguments) == 1
    assert "the disk is full" in capfd.readouterr().err
    assert 1 < read_signals(tmp_path / "full", {})["/load/pose"].time[-1] < 3000


def test_pose_is_selected_by_arrival_order_and_timestamp():
    poses = Messages(
        np.array([0.0, 0.04, 0.08]), np.zeros((3, 4)), bag_indices=np.array([0.0, 3, 4])
    )
    requests = Steps(np.array([0.01, 0.06, 0.11]), bag_indices=np.array([1.0, 2, 5]))
    assert poses.find_latest_rows(requests).tolist() == [0, 0, 2]
    assert Messages.from_signal(Signal(*poses[:2])).find_latest_rows(requests).tolist() == [0, 1, 2]
