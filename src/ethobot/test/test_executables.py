"""Each node executable alone, with a namespace, a remapping and a parameter file."""

import json
import os
import time

import numpy as np
import pytest
import yaml

from ethobot.registry import load_experiment
from ethobot_core.bags import Bag
from ethobot_core.ros.domain import isolate_domain

pytest.importorskip("rclpy")
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped, WrenchStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image, JointState


@pytest.fixture
def probe(open_probe, tmp_path):
    """A probe on a private loopback domain, which the test's nodes inherit."""
    with isolate_domain(None), open_probe() as probe:
        os.environ["XDG_STATE_HOME"] = str(tmp_path)
        yield probe


@pytest.fixture
def write_parameters(tmp_path):
    def write(node_name, **parameters):
        path = tmp_path / f"{node_name.replace('/', '_')}.yaml"
        path.write_text(json.dumps({node_name: {"ros__parameters": parameters}}))
        return f"--params-file {path}"

    return write


def stop_nodes(*nodes):
    for node in nodes:
        node.interrupt()
    for node in nodes:
        node.assert_exit_status(0)


def repeat_messages(probe, messages_by_topic):
    """Publish at 20 Hz, stamping those messages whose stamp is not zero with the current time."""
    publishers = {
        topic: probe.node.create_publisher(type(message), topic, 10)
        for topic, message in messages_by_topic.items()
    }

    def publish_all():
        for topic, message in messages_by_topic.items():
            if message.header.stamp.sec:
                message.header.stamp = probe.node.get_clock().now().to_msg()
            publishers[topic].publish(message)

    return probe.node.create_timer(0.05, publish_all)


def make_stamped(message_type, **fields):
    message = message_type(**fields)
    message.header.stamp.sec = 1
    return message


def test_controller_runs_with_no_other_node(run_node, probe):
    arguments = "-r __ns:=/robot_1 -p controller:=paper -p max_speed:=0.08"
    controller = run_node("towing_ctrl", "controller_node", arguments)
    requests = probe.collect_messages("/robot_1/cmd_vel_request")
    # Like `ros2 topic pub`, these leave their stamps at zero.
    repeat_messages(
        probe,
        {
            "/robot_1/rope_force": WrenchStamped(),
            "/robot_1/rope_angle": JointState(name=["rope"], position=[0.0]),
            "/robot_1/odom": Odometry(),
        },
    )
    probe.wait_until(lambda: len(requests) > 10)
    assert 0 < max(request.twist.linear.x for request in requests) <= 0.08
    assert {request.header.frame_id for request in requests} == {"robot_1/base_link"}
    assert probe.get_parameter("/robot_1/controller", "max_speed") == 0.08
    stop_nodes(controller)


@pytest.mark.parametrize(
    ("package", "namespaces", "request_topic", "body"),
    [
        ("towing_ctrl", ["robot_2"], "cmd_vel_request", "load"),
        ("gfs_cable", ["robot_2", "target"], "voltage_request", "effector"),
        ("rat_maze_ga", ["rat"], "cmd_vel_request", "rat"),
        ("rat_td", ["rat_2"], "cmd_vel_request", "rat_1"),
    ],
)
def test_controller_follows_plant_on_simulated_time(
    run_node, probe, checkout, package, namespaces, request_topic, body
):
    def run_with_shipped_file(executable, arguments):
        path = checkout / "src" / package / "config" / f"{executable}.yaml"
        return run_node(package, executable, f"--params-file {path} {arguments}")

    plant = run_with_shipped_file("plant_node", "-r __ns:=/lab -r /clock:=/lab/time -p seed:=3")
    rules = f"-r {request_topic}:=output -r /clock:=/lab/time -p use_sim_time:=true -p seed:=3"
    controllers = [
        run_with_shipped_file("controller_node", f"-r __ns:=/lab/{namespace} {rules}")
        for namespace in namespaces
    ]
    probe.receive_message(f"/lab/{body}/pose")
    request = probe.receive_message(
        f"/lab/{namespaces[0]}/output", lambda m: m.header.stamp.nanosec
    )
    assert request.header.stamp.sec < 1000, "the stamp is not simulated time"
    assert probe.get_parameter("/lab/plant", "seed") == 3
    topics = dict(probe.node.get_topic_names_and_types())
    assert f"/lab/{namespaces[0]}/{request_topic}" not in topics
    for controller in controllers:
        controller.wait_for_output("started")
    stop_nodes(plant, *controllers)


def test_guard_clamps_requests_logs_its_stop_and_enables_no_driver(
    run_node, probe, write_parameters
):
    parameters = write_parameters(
        "/lab/guard", experiment="towing", max_speeds=[0.05], stale_after=2.0
    )
    guard = run_node(
        "ethobot_core", "guard_node", f"-r __ns:=/lab -r load/pose:=/mocap {parameters}"
    )
    heartbeats = probe.collect_messages("/lab/trial")
    request, robot_pose = make_stamped(TwistStamped), make_stamped(PoseStamped)
    request.twist.linear.x, robot_pose.pose.position.x = 1.0, 0.5
    inputs = {"/mocap": make_stamped(PoseStamped), "/lab/robot_1/pose": robot_pose}
    commands = probe.collect_messages("/lab/robot_1/cmd_vel")
    timer = repeat_messages(probe, {**inputs, "/lab/robot_1/cmd_vel_request": request})
    probe.wait_until(lambda: commands)
    timer.cancel()
    probe.wait_until(lambda: commands[-1].twist.linear.x == 0)
    assert max(command.twist.linear.x for command in commands) == pytest.approx(0.05)
    qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    logs = probe.collect_messages("/rosout", qos)
    probe.wait_until(lambda: any(log.name == "lab.guard" and "stopped" in log.msg for log in logs))
    assert not heartbeats
    stop_nodes(guard)


def test_recorder_records_its_namespace_under_graph_names(
    run_node, probe, write_parameters, tmp_path
):
    parameters = write_parameters("/lab/recorder", experiment="towing", bag=str(tmp_path / "bag"))
    arguments = f"-r __ns:=/lab -r load/pose:=/mocap {parameters}"
    recorder = run_node("ethobot_core", "recorder_node", arguments)
    topics = ("/mocap", "/lab/extra", "/other_team/load/pose")
    repeat_messages(probe, {topic: make_stamped(PoseStamped) for topic in topics})
    probe.wait_until(lambda: probe.node.count_subscribers("/lab/extra"))
    time.sleep(1)
    stop_nodes(recorder)
    candidates = (*topics, "/load/pose", "/extra")
    recorded = {topic for topic, _, _ in Bag(tmp_path / "bag").messages(candidates)}
    assert recorded == {"/load/pose", "/extra"}


def test_board_publishes_its_sensors(run_node, probe, write_parameters, checkout, tmp_path):
    from ethobot.hardware.emulated_rig import EmulatedRig
    from ethobot_drivers.rig.config import read_rig

    template, towing = checkout / "examples/rigs/towing.yaml", load_experiment("towing")
    board = yaml.safe_load(template.read_text())["boards"]["robot_2"]
    board |= {"port": str(tmp_path / "robot_2"), "calibration": str(tmp_path / "sensors.yaml")}
    parameters = write_parameters("/lab/robot_2/driver", experiment="towing", **board)
    with EmulatedRig(towing, towing.config({}), read_rig(template), tmp_path):
        arguments = f"-r __ns:=/lab/robot_2 -r rope_angle:=angle {parameters}"
        driver = run_node("ethobot_drivers", "board_node", arguments)
        assert probe.receive_message("/lab/robot_2/angle").position[0] == pytest.approx(0, abs=0.05)
        stop_nodes(driver)


def test_base_relays_odometry_and_no_command_without_a_trial(run_node, probe, write_parameters):
    parameters = write_parameters(
        "/lab/robot_1/base", command="/tb/cmd_vel", stamped=False, odometry="/tb/odom"
    )
    arguments = f"-r __ns:=/lab/robot_1 -r odom:=wheel_odom {parameters}"
    base = run_node("ethobot_drivers", "base_node", arguments)
    commands = []
    probe.node.create_subscription(Twist, "/tb/cmd_vel", commands.append, 10)
    odometry, command = make_stamped(Odometry), make_stamped(TwistStamped)
    odometry.twist.twist.linear.x = command.twist.linear.x = 0.25
    repeat_messages(probe, {"/tb/odom": odometry, "/lab/robot_1/cmd_vel": command})
    assert probe.receive_message("/lab/robot_1/wheel_odom").twist.twist.linear.x == 0.25
    stop_nodes(base)
    assert not any(command.linear.x for command in commands)


def test_camera_publishes_frames(run_node, probe, write_parameters, tmp_path):
    from ethobot_drivers.emulation.devices import EmulatedCamera

    device = EmulatedCamera(tmp_path / "video", 30, lambda: np.full((48, 64), 99, np.uint8))
    device.connect()
    parameters = write_parameters(
        "/lab/camera", device=str(tmp_path / "video"), width=64, height=48
    )
    arguments = f"-r __ns:=/lab -r camera/image_raw:=frames {parameters}"
    camera = run_node("ethobot_drivers", "camera_node", arguments)
    image = probe.receive_message("/lab/frames")
    assert (image.width, image.height, set(image.data)) == (64, 48, {99})
    stop_nodes(camera)
    device.disconnect()


def test_tracker_publishes_poses(run_node, probe, write_parameters, tmp_path):
    from tag_tracker.calibration.camera_model import Camera, CameraPose
    from tag_tracker.config import Body, TrackerSetup, write_setup
    from tag_tracker.emulation.renderer import Renderer

    camera = Camera.from_field_of_view(320, 240, 1.0)
    setup = TrackerSetup(camera, CameraPose((0.0, 0.0, 1.0)), [Body("load", 7, 0.15, 0.0)])
    config = write_setup(setup, tmp_path / "setup")
    parameters = write_parameters("/lab/tag_tracker", config=str(config), max_wait=1.0)
    arguments = f"-r __ns:=/lab -r camera/image_raw:=/frames {parameters}"
    tracker = run_node("tag_tracker", "tracker_node", arguments)
    pixels = Renderer(setup).render({"load": (0.2, -0.1, 0.0)})
    image = make_stamped(Image, width=320, height=240, step=320, encoding="mono8")
    image.data = pixels.tobytes()
    repeat_messages(probe, {"/frames": image})
    position = probe.receive_message("/lab/load/pose").pose.position
    assert (position.x, position.y) == pytest.approx((0.2, -0.1), abs=0.005)
    stop_nodes(tracker)


def test_bad_parameters_are_refused_by_name(run_node, probe):
    cases = [
        ("towing_ctrl controller_node", "-p max_speed:=-1.0", "max_speed: `-1.0` is not valid"),
        ("towing_ctrl controller_node", "-p balance.tow_forse:=1", "`balance.tow_force`?"),
        ("towing_ctrl controller_node", "-r __ns:=/robot_9", "robot: 9 is not valid"),
        ("towing_ctrl plant_node", "-p backend:=hardware", "backend: a single node cannot"),
        ("ethobot_core guard_node", "", "`experiment` must be given"),
        ("ethobot_core guard_node", "--params-file missing.yaml", "missing.yaml"),
        ("ethobot_drivers base_node", "-p use_sim_time:=true", "use_sim_time: a device"),
    ]
    nodes = [run_node(*executable.split(), arguments) for executable, arguments, _ in cases]
    for node, (_, _, expected_message) in zip(nodes, cases, strict=True):
        node.assert_exit_status(2)
        assert expected_message in node.output
