"""A trial is refused, with the cause, if its back end cannot run it as configured."""

import pytest

from ethobot.cli.main import main
from ethobot.registry import list_experiments, load_experiment
from ethobot_core.config import flatten_config
from ethobot_core.config.backend_keys import check_backend_keys, reset_ignored_keys

pytest.importorskip("rclpy")


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        ("run cable --backend=gazebo --set=sensor.noise=0.01", "sensor.noise"),
        ("run cable --backend=hardware --set=limits.torque=1", "limits.torque"),
        ("study cable --vary=backend=fast,gazebo --set=sensor.rate=30", "sensor.rate"),
        ("run rats --backend=gazebo --set=torso.damping=0.01", "torso.damping"),
        ("run maze --backend=gazebo --set=plant.slip=0.1", "plant.slip"),
        ("run towing --backend=gazebo --set=plant.motor_droop=0.01", "plant.motor_droop"),
        ("run towing --set=camera=true", "camera"),
        ("study towing --vary=camera=false,true", "camera"),
    ],
)
def test_key_that_backend_ignores_is_rejected(refused, arguments, key):
    assert f"{key}: no effect with backend=" in refused(*arguments.split())


@pytest.mark.parametrize("name", list_experiments())
def test_ignored_keys_exist(name):
    config = load_experiment(name).config({})
    keys = {part for key in flatten_config(config) for part in (key, key.partition(".")[0])}
    assert keys >= {key for names in config.IGNORED_KEYS.values() for key in names}


def test_stored_config_with_ignored_key_loads_and_can_be_reset():
    keys = {"backend": "gazebo", "sensor.noise": 0.01, "plant.mass": 2}
    config = reset_ignored_keys(load_experiment("cable").config(keys))
    check_backend_keys(config)
    assert (config.sensor.noise, config.plant.mass) == (0, 2)


def test_team_too_large_for_ros_graph_is_rejected(refused):
    message = refused("run", "cable", "--set=robots=1000", "--set=duration=0.2")
    assert "1000 robots are over the limit" in message and "ethobot study" in message


def test_missing_live_partner_is_named(capsys, tmp_path):
    arguments = ["--set=partner=live", "--set=timeout=2", f"--out={tmp_path / 'out'}"]
    assert main(["run", "rats", *arguments]) == 1
    assert "to publish /rat_2/pose" in capsys.readouterr().err
