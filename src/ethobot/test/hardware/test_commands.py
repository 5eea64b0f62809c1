"""`run`, `study` and `stop` in a terminal."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from ethobot_core.ros.domain import isolate_domain
from ethobot_drivers.rig.config import read_rig


def run_study_trial(terminal, rig, decision):
    """Reset, start and judge one trial. Redo it if CPU load made the guard stop it."""
    while True:
        terminal.expect("Reset the rig")
        rig.reset(0)
        terminal.send_line()
        while (prompt := terminal.expect("Ready.", "[keep]", "[redo]", "ethobot: ")) == "Ready.":
            assert not rig.is_powered
            terminal.send_line()
        if prompt == "[keep]":
            terminal.send_line(decision)
            return
        if prompt == "[redo]":
            terminal.send_line("redo busy")


def test_study_resumes_with_remote_robot_clock_offset_and_sample_loss(
    tmp_path, read_rows, emulate_rig, open_terminal
):
    output, library = tmp_path / "study", tmp_path / "clock_offset.so"
    source = Path(__file__).with_name("clock_offset.c")
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library], check=True)
    with emulate_rig(tmp_path, {}, remote=("robot_1",)) as (rig, _):
        rig.camera.loss_probability = rig.boards["robot_1"].loss_probability = 0.1
        arguments = *rig.arguments, "--set=distance=0.04"
        with open_terminal("run", *arguments, "--robot=1", prefix=["env", f"LD_PRELOAD={library}"]):
            with open_terminal("study", *arguments, "--trials=2", f"--out={output}") as study:
                run_study_trial(study, rig, "d the rope snagged")
                study.expect("Trial 2 of 2")
                study.send_line("q")
                study.expect("1 to go")
            assert "robot_1 +0.0" in study.output
            with open_terminal("study", "towing", f"--resume={output}") as resumed_study:
                run_study_trial(resumed_study, rig, "keep fine")
                resumed_study.expect("study/report.html")
                assert resumed_study.process.wait(60) == 0
    discarded, kept = (row for row in read_rows(output / "trials.csv") if row["note"] != "busy")
    assert (discarded["seed"], discarded["completed"]) == ("0", "false")
    assert (kept["seed"], kept["completed"], kept["note"]) == ("1", "true", "fine")
    assert float(kept["distance_m"]) == pytest.approx(0.04, abs=0.01)
    summary = json.loads((output / discarded["source"] / "summary.json").read_text())
    assert summary["excluded"] == "discard: the rope snagged"
    driver = next(row for row in summary["drivers"] if row["driver"] == "/robot_1/driver")
    assert driver["clock_offset_s"] == pytest.approx(3, abs=0.02)
    assert read_rig(output / kept["source"] / "inputs/rig.yaml").calibration.is_file()
    metadata = yaml.safe_load((output / kept["source"] / "bag/metadata.yaml").read_text())
    topics = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
    counts = {topic["topic_metadata"]["name"]: topic["message_count"] for topic in topics}
    assert counts["/camera/image_raw/compressed"] > counts["/load/pose"] / 2


def test_suspended_supervisor_stops_robot_and_keeps_recording(
    tmp_path, emulate_rig, open_terminal, wait_until
):
    with (
        emulate_rig(tmp_path, {}) as (rig, _),
        open_terminal("run", *rig.arguments, f"--out={tmp_path}/out") as run,
    ):
        while run.expect("Ready.", " s  ") == "Ready.":
            run.send_line()
        assert "/dev/shm/fastrtps" not in Path(f"/proc/{run.process.pid}/maps").read_text()
        time.sleep(0.5)
        run.process.send_signal(signal.SIGSTOP)
        time.sleep(0.2)
        wait_until(lambda: not rig.is_powered, 10)
        run.process.send_signal(signal.SIGCONT)
        run.expect("the guard stopped the robots")
        print(run.output)
    assert (tmp_path / "out/bag/metadata.yaml").exists()


def test_estop_ends_simulated_trial(tmp_path, ethobot, read_rows, open_terminal, wait_until):
    options = "--set=real_time=true", "--set=duration=600", "--set=max_speeds=[0.06]"
    with open_terminal("run", "towing", *options, f"--out={tmp_path}/out") as run:
        run.expect("LOCALHOST")
        domain = re.search(r"ROS_DOMAIN_ID=(\d+)", run.output)[1]
        wait_until((tmp_path / "out/bag").exists)
        with isolate_domain(None):
            environment = os.environ | {"ROS_DOMAIN_ID": domain, "XDG_STATE_HOME": str(tmp_path)}
        ethobot("stop", env=environment)
        run.expect("the trial did not complete")
    stop = read_rows(tmp_path / "out/interventions.csv")[-1]["intervention"]
    assert stop.startswith("stopped: the emergency stop was pressed")
