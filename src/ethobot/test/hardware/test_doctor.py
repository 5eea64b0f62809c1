"""The validation of rig files, and `doctor` on an emulated rig."""

import dataclasses

import pytest

from ethobot.hardware.emulated_rig import EmulatedRig
from ethobot.hardware.rig_validation import validate_rig
from ethobot.registry import load_experiment
from ethobot_drivers.rig.config import read_rig

ONE_ROBOT = "--set=max_speeds=[0.06]"


def test_doctor_reports_each_fault_and_its_fix(tmp_path, ethobot, emulate_rig):
    with emulate_rig(tmp_path, {}) as (rig, _):
        rig.pose_overrides["load"], rig.forced_counts["robot_1/rope_force"] = None, 1023
        output = ethobot("doctor", "--rig", rig.rig_path, ONE_ROBOT, status=1).stdout
        assert not rig.is_powered
    assert "FAIL  /load/pose: 0 Hz, where 15 are needed; put its tag in view" in output
    assert "robot_1/rope_force is saturated" in output
    assert "ok    /robot_1/rope_angle" in output
    assert "ok    clock of /robot_1/driver" in output
    (tmp_path / "sensors.yaml").unlink()
    output = ethobot("doctor", "--rig", rig.rig_path, ONE_ROBOT, status=1).stdout
    assert "is not calibrated; run `ethobot calibrate force" in output
    assert "plug the board in" in output
    assert "plug the camera in" in output


@pytest.mark.parametrize("name", ["towing", "cable", "maze", "rats"])
def test_example_rig_supplies_every_required_sensor(checkout, tmp_path, name):
    experiment = load_experiment(name)
    config = experiment.add_shipped_model(experiment.make_config({}))
    template = read_rig(checkout / f"examples/rigs/{name}.yaml")
    rig = EmulatedRig(experiment, config, template, tmp_path)
    validated = validate_rig(experiment, dataclasses.replace(config, rig=rig.rig_path))
    supplied = {channel.topic for binding in validated.bindings for channel in binding.outputs}
    supplied |= {f"/{body.name}/pose" for body in validated.tracker_setup.bodies}
    assert {channel.topic for channel in experiment.graph(config).required_sensors} <= supplied


def test_missing_or_mismatched_rig_is_refused(refused, checkout):
    maze_rig = f"--rig={checkout / 'examples/rigs/maze.yaml'}"
    assert "give --rig FILE" in refused("run", "towing", "--backend=hardware")
    assert "add --backend hardware" in refused("run", "towing", maze_rig)
    assert "is for maze, not towing" in refused("run", "towing", "--backend=hardware", maze_rig)
