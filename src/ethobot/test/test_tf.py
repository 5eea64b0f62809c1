"""The TF tree of a recorded trial, checked against its poses with an independent resolver."""

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from ethobot.registry import list_experiments, load_experiment
from ethobot.workflows.trial import record_complete_trial
from ethobot_core.bags import Bag, get_standard_typestore
from ethobot_core.graph.frame_tree import StampedTransform
from ethobot_core.graph.odometer import Odometer
from ethobot_core.graph.standard_channels import parse_pose_topic
from ethobot_core.messages import get_stamp_ns
from ethobot_core.transforms import TF_TYPE, TransformTree, get_transform_values, to_poses
from rat_td.robot_description import KEYPOINTS, URDF_TEXT, compute_keypoint_tracks

pytest.importorskip("rclpy")


@pytest.fixture(scope="module")
def record_trial(tmp_path_factory):
    """Return a function that gives a trial, its bag, and its TF tree with each frame's parent."""
    directory, recorded = tmp_path_factory.mktemp("runs"), {}

    def record_experiment(name):
        if name not in recorded:
            experiment = load_experiment(name)
            config = experiment.config({"duration": 4, "seed": 1})
            trial = record_complete_trial(experiment, config, directory / name)
            bag, tree, parents = Bag(directory / name), TransformTree(), {}
            for topic, _, message in bag.messages(["/tf", "/tf_static"]):
                for item in message.transforms:
                    frames = item.header.frame_id, item.child_frame_id
                    assert parents.setdefault(frames[1], frames[0]) == frames[0]
                    stamps = [get_stamp_ns(item)] if topic == "/tf" else None
                    tree.add_transforms(*frames, stamps, [get_transform_values(item)])
            recorded[name] = trial, bag, tree, parents
        return recorded[name]

    return record_experiment


def compute_poses(tree, frame, time_s, reference="map"):
    return to_poses(tree.compute_matrices(reference, frame, np.round(time_s * 1e9)))


@pytest.mark.parametrize("name", list_experiments())
def test_body_frames_resolve_to_recorded_poses(record_trial, name):
    trial, _, tree, parents = record_trial(name)
    assert {tree.get_root(frame) for frame in tree.frames} == {"map"}
    for topic in filter(parse_pose_topic, trial.signals):
        time_s, expected = trial.signals[topic]
        actual = compute_poses(tree, f"{parse_pose_topic(topic)}/base_link", time_s)
        assert actual[:, :3] == pytest.approx(expected[:, :3], abs=1e-9)
        assert np.cos(actual[:, 3] - expected[:, 3]) == pytest.approx(1, abs=1e-12)
    for command in load_experiment(name).graph(trial.config).commands:
        robot = command.channel.topic.split("/")[1]
        assert (parents[f"{robot}/base_link"], parents[f"{robot}/odom"]) == (f"{robot}/odom", "map")


@pytest.mark.parametrize(("name", "robot"), [("towing", "robot_2"), ("maze", "rat")])
def test_odometry_follows_the_robot_from_its_start(record_trial, name, robot):
    trial, bag, _, _ = record_trial(name)
    *_, (_, _, odometry) = bag.messages([f"/{robot}/odom"])
    assert odometry.header.frame_id == f"{robot}/odom"
    assert odometry.child_frame_id == f"{robot}/base_link"
    first, last = trial.signals[f"/{robot}/pose"].values[[0, -1]]
    expected = complex(*(last - first)[:2]) * np.exp(-1j * first[3])
    actual = complex(*get_transform_values(odometry)[:2])
    assert abs(expected) > 0.01 and abs(actual - expected) < 0.25 * abs(expected)


def test_rope_frame_points_at_its_robot(record_trial):
    trial, _, tree, _ = record_trial("towing")
    time_s = trial.signals["/load/pose"].time[-1:]
    for robot in ("robot_1", "robot_4"):
        ((x, y, _, _),) = compute_poses(tree, f"{robot}/base_link", time_s, f"{robot}/rope")
        assert x > trial.config.plant.rope_length and abs(y) < 0.03


def test_rat_links_match_forward_kinematics(record_trial):
    trial, bag, tree, _ = record_trial("rats")
    (time_s, poses), joints = trial.signals["/rat_2/pose"], trial.signals["/rat_2/joint_states"]
    assert np.ptp(joints.values, axis=0).max() > 0.05
    expected = compute_keypoint_tracks(np.ascontiguousarray(poses * [1, 1, 0, 1]), joints.values)
    for index, keypoint in enumerate(KEYPOINTS):
        actual = compute_poses(tree, f"rat_2/{keypoint}_point", time_s)[:, :3]
        actual[:, 2] -= poses[:, 2]
        assert actual == pytest.approx(expected[:, index], abs=1e-9)
    assert [item.data for *_, item in bag.messages(["/rat_2/robot_description"])] == [URDF_TEXT]
    with AnyReader([bag.path]) as reader:
        for topic in ("/tf_static", "/rat_2/robot_description"):
            (qos,) = reader.topics[topic].connections[0].ext.offered_qos_profiles
            assert qos.durability is QosDurability.TRANSIENT_LOCAL


def test_serialized_transforms_equal_those_of_rosbags():
    from ethobot_core.ros.tf_broadcaster import serialize_transforms

    rng, store = np.random.default_rng(0), get_standard_typestore()
    for _ in range(100):
        transforms = [
            StampedTransform(
                int(rng.integers(2 * 10**18)),
                "p" * rng.integers(1, 10),
                "ç" * rng.integers(3) + "c" * rng.integers(1, 10),
                tuple(rng.normal(size=7)),
            )
            for _ in range(rng.integers(4))
        ]
        data = serialize_transforms(transforms)
        message = store.deserialize_cdr(data, TF_TYPE)
        assert bytes(store.serialize_cdr(message, TF_TYPE)) == data
        assert transforms == [
            (get_stamp_ns(t), t.header.frame_id, t.child_frame_id, get_transform_values(t))
            for t in message.transforms
        ]


def test_odometer_drives_a_circle_and_skips_invalid_samples():
    odometer = Odometer()
    for tick in range(101):
        pose = odometer.advance(tick * 10**7, 0.5, 2.0)
    assert pose == pytest.approx([0.25 * np.sin(2), 0.25 * (1 - np.cos(2)), 0, 2], abs=1e-4)
    assert odometer.advance(101 * 10**7, np.nan, 2.0) == pose
    assert odometer.advance(60 * 10**9, 0.5, 2.0) == pose
