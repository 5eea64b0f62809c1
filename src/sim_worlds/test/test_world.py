"""The generated world files and the templates' conversions. These tests do not need Gazebo."""

import math
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ethobot.registry import load_experiment
from ethobot_core.errors import InputError
from sim_worlds.template import MotorLag
from sim_worlds.world import GazeboWorld

EXPERIMENTS = ("towing", "cable", "maze", "rats")


def build_world(name, **overrides):
    experiment = load_experiment(name)
    config = experiment.add_shipped_model(experiment.config({"backend": "gazebo", **overrides}))
    graph = experiment.graph(config)
    return GazeboWorld(config, graph), graph


def write_world(world, output_directory):
    """Write the files under `output_directory`, and return the root of the parsed SDF."""
    world.write_files(output_directory / "world")
    return ElementTree.parse(output_directory / "world/world.sdf").getroot()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_world_is_self_contained_tree_with_stock_systems(name, tmp_path):
    world, graph = build_world(name)
    root = write_world(world, tmp_path)
    files = [element.text for tag in ("uri", "albedo_map") for element in root.iter(tag)]
    assert all("/" not in file and (tmp_path / "world" / file).is_file() for file in files)
    assert {f"tag_{body.tag}.png" for body in graph.bodies} <= set(files)
    assert all(
        plugin.get("name").startswith("gz::sim::systems::") for plugin in root.iter("plugin")
    )
    assert root.find(".//sensor[@name='overhead']") is not None
    for model in root.iter("model"):
        parent_counts = Counter(joint.findtext("child") for joint in model.iter("joint"))
        assert set(parent_counts.values()) <= {1}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_template_covers_all_sensor_and_motor_topics(name, tmp_path):
    world, graph = build_world(name, camera=True, duration=10.0)
    template = world.template
    value_counts = {"LaserScan": 4, "Image": 200, "Odometry": 4}
    readings = {
        channel.topic: [0.0]
        * (value_counts.get(channel.codec.ros_type.split("/")[2]) or len(channel.codec.names))
        for channel in template.sensors
    }
    outputs = template.sense(readings)
    for channel in graph.required_sensors:
        assert len(outputs[channel.topic]) == len(channel.codec.names)
    motor_commands = template.drive(
        {command.channel.topic: command.high for command in graph.commands}
    )
    write_world(world, tmp_path)
    entries = yaml.safe_load((tmp_path / "world/bridge.yaml").read_text())
    bridged = {entry["gz_topic_name"] for entry in entries if entry["direction"] == "ROS_TO_GZ"}
    assert bridged == set(motor_commands)


@given(st.lists(st.floats(-3, 3), min_size=5, max_size=5), st.floats(-0.3, 0.01))
def test_towing_robot_pose_matches_forward_kinematics(values, stretch):
    x, y, yaw, angle, swivel = values
    template = build_world("towing", max_speeds=(0.1, 0.1), places="listed")[0].template
    joints = [angle, stretch, swivel] + [0.0] * 17
    readings = {"/model/load/pose": [x, y, 0, yaw], "/load/joints": joints}
    outputs = template.sense(readings | {"/robot_1/rope": [1.0], "/robot_2/rope": [0.0]})
    pose = outputs["/robot_1/pose"]
    headings = np.cumsum([yaw, angle, swivel])
    link_offsets = [(0.051, 0.26, 0), (0.45 + stretch, 0, 0), (0.06, 0, 0)]
    expected = Rotation.from_euler("z", headings[:, None]).apply(link_offsets).sum(axis=0)
    expected += (x, y, 0)
    assert pose[:3] == pytest.approx(expected)
    assert math.cos(pose[3] - headings[-1]) == pytest.approx(1)


def test_robot_count_and_masses_follow_config(tmp_path):
    world, _ = build_world("towing", max_speeds=(0.05,) * 7, load_mass=2.0)
    model = write_world(world, tmp_path).find("world/model[@name='load']")
    assert len(model.findall("plugin[@name='gz::sim::systems::DiffDrive']")) == 7
    total_mass = sum(float(mass.text) for mass in model.iter("mass"))
    assert total_mass == pytest.approx(2.0 + 7 * 0.6, rel=1e-3)


def test_open_maze_has_no_walls(tmp_path):
    root = write_world(build_world("maze", preset="open")[0], tmp_path)
    assert not any("wall" in collision.get("name") for collision in root.iter("collision"))


@given(st.floats(1, 1e4), st.floats(0.1, 100))
def test_step_size_divides_tick_and_resolves_stiffest_mode(stiffness, mass):
    world, _ = build_world("cable", **{"plant.stiffness": stiffness, "plant.mass": mass})
    assert int(world.step_size_s * 1e9) * world.steps_per_tick == 10_000_000
    assert world.step_size_s * math.sqrt(5 * stiffness / mass) <= 0.1


def test_excessive_stiffness_is_rejected():
    with pytest.raises(InputError, match="lower the stiffness"):
        build_world(
            "cable", robots=16, **{"plant.stiffness": 1e5, "plant.mass": 0.01, "plant.step": 1e-5}
        )


def test_oversized_image_is_rejected_only_with_camera_enabled():
    assert build_world("towing", duration=1000.0)[0].camera.width > 8192
    with pytest.raises(InputError, match="`distance` or `duration`"):
        build_world("towing", duration=1000.0, camera=True)
    assert build_world("towing", duration=1000.0, distance=2.0, camera=True)[0].camera.width < 1500


def test_motor_lag_distance_matches_closed_form():
    lag = MotorLag(0.3, 0.05)
    distance = sum(lag.filter_command([0.1, -1.0])[0] * 0.05 for _ in range(20))
    assert distance == pytest.approx(0.1 * (1 - 0.3 * (1 - math.exp(-1 / 0.3))))
