"""Resolution of TF frames, compared with SciPy, and poses from a bag's /tf."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags import rosbag2
from scipy.spatial.transform import Rotation

from ethobot_core.bags import Bag, get_standard_typestore, read_signals
from ethobot_core.bags.reader import parse_remaps
from ethobot_core.errors import InputError
from ethobot_core.graph.standard_channels import make_pose_channel
from ethobot_core.transforms import FrameError, TransformTree, to_poses

TYPESTORE = get_standard_typestore()
CHANNELS = {channel.topic: channel for channel in map(make_pose_channel, ("load", "robot_1"))}
START_NS, PERIOD_NS, SAMPLE_COUNT = 1_700_000_000 * 10**9, 10**8, 20
TIMES_S = np.arange(SAMPLE_COUNT) * PERIOD_NS / 1e9


def make_transform(x=0.0, y=0.0, yaw=0.0):
    return [x, y, 0.0, 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)]


@given(st.integers(0, 2**32))
def test_pose_between_any_two_frames_matches_scipy(seed):
    rng, tree, absolute = np.random.default_rng(seed), TransformTree(), [np.eye(4)]
    for child in range(1, 7):
        parent, transform, matrix = rng.integers(child), rng.normal(size=7), np.eye(4)
        transform[3:] /= np.linalg.norm(transform[3:])
        matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(transform[3:]).as_matrix(), transform[:3]
        absolute.append(absolute[parent] @ matrix)
        tree.add_transforms(str(parent), str(child), [5] if child % 2 else None, [transform])
    reference, frame = rng.integers(7, size=2)
    (actual,) = tree.compute_matrices(str(reference), str(frame), [5])
    assert actual == pytest.approx(np.linalg.inv(absolute[reference]) @ absolute[frame])


def test_moving_frame_is_interpolated_on_shorter_arc_and_expires():
    tree = TransformTree()
    transforms = [make_transform(2, yaw=-3.0), make_transform(0, yaw=3.0), [0.0] * 7]
    tree.add_transforms("map", "body", [10**9, 0, 2 * 10**9], transforms)
    stamps = np.array([0, 0.5, 1.5, 2.1]) * 1e9
    poses = to_poses(tree.compute_matrices("map", "body", stamps))
    assert poses[:3, 0] == pytest.approx([0, 1, 2])
    assert np.abs(poses[:3, 3]) == pytest.approx([3, math.pi, 3])
    assert np.isnan(poses[3]).all()


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([("world", "body")], "cannot resolve frame `body` in frame `map`; its frames are body, w"),
        ([("body", "other"), ("other", "body")], "cycle through the frames body, other"),
        ([("map", "body"), ("odom", "body"), ("odom", "body")], "two parents, map and odom"),
    ],
)
def test_invalid_tree_error_names_the_frames(links, message):
    tree = TransformTree()
    for parent, child in links:
        tree.add_transforms(parent, child, [0], [make_transform()])
    with pytest.raises(FrameError, match=message):
        tree.compute_matrices("map", "body", [0])


def make_message(name, *fields):
    return TYPESTORE.types[name.replace("/", "/msg/")](*fields)


def make_header(stamp_ns, frame):
    stamp = make_message("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
    return make_message("std_msgs/Header", stamp, frame)


def make_geometry(name, position_type, transform):
    position = make_message(f"geometry_msgs/{position_type}", *transform[:3])
    rotation = make_message("geometry_msgs/Quaternion", *transform[3:])
    return make_message(f"geometry_msgs/{name}", position, rotation)


def make_tf(stamp_ns, *links):
    transforms = [
        make_message(
            "geometry_msgs/TransformStamped",
            make_header(stamp_ns, parent),
            child,
            make_geometry("Transform", "Vector3", transform),
        )
        for parent, child, transform in links
    ]
    return make_message("tf2_msgs/TFMessage", transforms)


def write_bag(path, frames=(), static_links=(), pose_frames=()):
    """Write bodies that move along their parent's x axis: on /tf, or on pose topics."""
    messages = [("/tf_static", START_NS, make_tf(0, *static_links))] if static_links else []
    for index, time_s in enumerate(TIMES_S):
        stamp_ns, transform = START_NS + index * PERIOD_NS, make_transform(time_s)
        messages += [("/tf", stamp_ns, make_tf(stamp_ns, (*pair, transform))) for pair in frames]
        for topic, frame in pose_frames:
            fields = make_header(stamp_ns, frame), make_geometry("Pose", "Point", transform)
            messages.append((topic, stamp_ns, make_message("geometry_msgs/PoseStamped", *fields)))
    with rosbag2.Writer(path / "bag", version=9) as writer:
        connections = {
            topic: writer.add_connection(topic, ros_type, typestore=TYPESTORE)
            for topic, ros_type in {(topic, m.__msgtype__) for topic, _, m in messages}
        }
        for topic, stamp_ns, message in messages:
            data = TYPESTORE.serialize_cdr(message, message.__msgtype__)
            writer.write(connections[topic], stamp_ns + 10**6, data)
    return path / "bag"


def test_bag_poses_from_tf_and_topics_are_expressed_in_map(tmp_path):
    frames = [("world", "robot_1"), ("world", "robot_7"), ("/world", "vicon/bar"), ("a", "lidar")]
    static_links = [("map", "world", make_transform(1, 2, math.pi / 2))]
    bag = write_bag(tmp_path, frames, static_links, [("/robot_2/pose", "world")])
    signals = read_signals(Bag(bag, parse_remaps(["vicon/bar:=/load/pose"])), CHANNELS)
    assert list(signals) == ["/load/pose", "/robot_1/pose", "/robot_2/pose", "/robot_7/pose"]
    for time, values in signals.values():
        assert time == pytest.approx(TIMES_S)
        assert values == pytest.approx(np.array([[1, 2 + t, 0, math.pi / 2] for t in TIMES_S]))


def test_bag_without_map_uses_root_frame(tmp_path):
    frames = [("world", "load"), ("odom", "robot_1/base_link")]
    bag = write_bag(tmp_path, frames, [("world", "odom", make_transform(0, 3))])
    signals = read_signals(bag, CHANNELS)
    assert signals["/load/pose"].values[-1] == pytest.approx([1.9, 0, 0, 0])
    assert signals["/robot_1/pose"].values[-1] == pytest.approx([1.9, 3, 0, 0])


def test_unconnected_odometry_tree_beside_pose_topic_is_not_a_track(tmp_path):
    bag = write_bag(tmp_path, [("odom", "robot_1/base_link")], (), [("/load/pose", "map")])
    assert list(read_signals(bag, CHANNELS)) == ["/load/pose"]


def test_poses_in_unconnected_frames_are_refused_until_remapped(tmp_path):
    bag = write_bag(tmp_path, pose_frames=[("/load/pose", "map"), ("/robot_1/pose", "odom")])
    with pytest.raises(InputError, match="cannot resolve frame `odom` in frame `map`"):
        read_signals(bag, CHANNELS)
    assert len(read_signals(Bag(bag, parse_remaps(["odom:=map"])), CHANNELS)) == 2


def test_bag_without_body_frames_lists_its_frames(tmp_path):
    with pytest.raises(InputError, match="TF frames are bar, world; --remap FRAME:=/BODY/pose"):
        read_signals(write_bag(tmp_path, [("world", "bar")]), CHANNELS)
