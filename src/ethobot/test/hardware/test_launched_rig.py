"""A launch file's command lines on the emulated rig."""

import json

import pytest
from std_srvs.srv import Trigger


def test_launched_trial_completes_in_a_namespace(tmp_path, emulate_rig, launch_trial, open_probe):
    with emulate_rig(tmp_path, {}) as (rig, _), open_probe() as probe:
        arguments = {"backend": "hardware", "rig": rig.rig_path, "max_speeds": [0.06]}
        processes = launch_trial("towing", "/lab", duration=1.5, out=tmp_path / "out", **arguments)
        supervisor = processes["supervisor"]
        supervisor.wait_for_output("Ready")
        assert not rig.is_powered
        assert not any(
            name.startswith("/lab/guard/") and "parameter" not in name
            for name, _ in probe.node.get_service_names_and_types()
        ), "only the supervisor's link may start the guard"
        client = probe.node.create_client(Trigger, "/lab/console/start")
        probe.wait_until(lambda: rig.is_powered or not client.call_async(Trigger.Request()), 0.3)
        for process in processes.values():
            process.assert_exit_status(0)
        assert not rig.is_powered
    assert {"/guard", "/robot_1/driver", "/camera", "/tag_tracker"} <= processes.keys()
    run = json.loads((tmp_path / "out/summary.json").read_text())["run"]
    assert run["simulated_s"] == pytest.approx(1.5, abs=0.2)
    assert (tmp_path / "out/report.html").is_file()


def test_hardware_refuses_simulated_time(tmp_path, emulate_rig, launch_trial):
    with emulate_rig(tmp_path, {}) as (rig, _):
        arguments = {"backend": "hardware", "rig": rig.rig_path, "max_speeds": [0.06]}
        processes = launch_trial("towing", ros_arguments="-p use_sim_time:=True", **arguments)
        supervisor = processes.pop("supervisor")
        supervisor.assert_exit_status(2)
        assert "use_sim_time" in supervisor.output
        for process in processes.values():
            process.assert_exit_status(0)
