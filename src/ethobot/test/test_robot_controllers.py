"""Teams in which single robots run another controller."""

import os
import subprocess
import sys

import numpy as np
import pytest

from ethobot.cli.main import main
from ethobot.registry import load_experiment
from ethobot_core.config import read_overrides
from ethobot_core.config.file_references import merge_overrides
from ethobot_core.errors import InputError
from ethobot_core.graph.simulation import simulate_graph

TOWING = load_experiment("towing")
CONSTANT_CONTROLLER = """
PARAMS = {{"{0}": 0.01}}

def pull(params, state, observation, dt):
    return params.{0}
"""


def write_controller(directory, parameter):
    path = directory / f"{parameter}.py"
    path.write_text(CONSTANT_CONTROLLER.format(parameter))
    return f"{path}:pull"


def simulate_requests(keys, robot):
    signals = simulate_graph(TOWING.graph(TOWING.config({"duration": 3, **keys})))
    return signals[f"/robot_{robot}/cmd_vel_request"].values[:, 0]


def test_robots_receive_separate_controllers_and_params(tmp_path):
    keys = {
        "controller": write_controller(tmp_path, "cruise"),
        "robot_controllers": {2: write_controller(tmp_path, "crawl"), 3: "Stepping"},
        "params": {"cruise": 0.03, "crawl": 0.02},
    }
    assert [set(simulate_requests(keys, robot)) for robot in (1, 2, 4)] == [{0.03}, {0.02}, {0.03}]
    # The gait is open-loop, so it does not depend on the rest of the team.
    expected = simulate_requests({"controller": "stepping"}, 3)
    assert np.array_equal(simulate_requests(keys, 3), expected)
    with pytest.raises(InputError, match=r"unknown key `params\.typo`"):
        simulate_requests(keys | {"params": {"typo": 1}}, 1)


@pytest.mark.parametrize(
    ("name", "team_size", "controller"),
    [("cable", 5, "pd"), ("maze", 1, "markov"), ("rats", 2, "paper")],
)
def test_overriding_every_robot_equals_setting_controller(name, team_size, controller):
    experiment = load_experiment(name)
    overrides = dict.fromkeys(range(1, team_size + 1), controller)
    mixed, uniform = (
        experiment.simulate(experiment.add_shipped_model(experiment.config(keys | {"duration": 3})))
        for keys in ({"robot_controllers": overrides}, {"controller": controller})
    )
    for topic, signal in uniform.signals.items():
        assert mixed.signals[topic].values == pytest.approx(signal.values, abs=1e-9)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({0: "paper"}, "`0` is not a robot; expected a whole number from 1 to 4"),
        ({5: "paper"}, "`5` is not a robot"),
        ({"robot_1": "paper"}, "`robot_1` is not a robot"),
        ({2: "best"}, "robot_controllers.2: `best` is not valid"),
        ({2: 0}, "robot_controllers.2: `0` is not valid"),
        ("external", "robot_controllers: `external` is not valid"),
    ],
)
def test_invalid_entry_is_refused_by_name(entries, message):
    with pytest.raises(InputError, match=message):
        TOWING.config({"robot_controllers": entries})


def test_stored_params_are_kept_while_a_robot_still_runs_their_file():
    stored = {"controller": "paper", "robot_controllers.2": "a/own.py:pull", "params.gain": 1}
    assert "params.gain" in merge_overrides(stored, {"controller": "balance"})
    assert "params.gain" not in merge_overrides(stored, {"robot_controllers.2": None})


def test_result_keeps_the_file_and_replays_without_the_original(tmp_path, read_rows):
    pytest.importorskip("rclpy")
    run, reference = tmp_path / "run", write_controller(tmp_path, "cruise")
    options = f"--set=robot_controllers={{2: {reference}}}", "--set=duration=1"
    assert main(["run", "towing", *options, f"--out={run}"]) == 0
    (tmp_path / "cruise.py").unlink()
    stored = read_overrides(TOWING.config_type, run / "config.yaml", [])
    assert stored["robot_controllers.2"] == f"{run}/inputs/cruise.py:pull"
    assert main(["replay", str(run), "--no-ros", f"--out={tmp_path}/replay"]) == 0
    assert read_rows(tmp_path / "replay/trials.csv")[0]["identical"] == "true"


def test_study_varies_one_robot_between_external_node_and_file(tmp_path, checkout, read_rows):
    pytest.importorskip("rclpy")
    levels = f"external,{write_controller(tmp_path, 'cruise')}"
    options = f"--vary=robot_controllers.1={levels}", "--set=duration=2", "--set=domain=97"
    environment = os.environ | {"ROS_DOMAIN_ID": "97", "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    command = [sys.executable, checkout / "examples/external_node.py", "1"]
    with subprocess.Popen(command, env=environment) as node:
        try:
            assert main(["study", "towing", *options, "--trials=2", f"--out={tmp_path}/out"]) == 0
        finally:
            node.kill()
    rows = read_rows(tmp_path / "out/trials.csv")
    assert [(row["robot_controllers.1"], row["completed"]) for row in rows] == [
        *[("external", "true")] * 2,
        *[("cruise.py:pull", "true")] * 2,
    ]
