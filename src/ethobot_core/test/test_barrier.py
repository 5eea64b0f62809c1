"""The barrier filter against closed forms and a kinematic simulation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.graph import Graph, NodeSpec
from ethobot_core.graph.barrier import BarrierFilter
from ethobot_core.graph.guard import Guard
from ethobot_core.graph.scene import Barrier, Body, Rectangle
from ethobot_core.graph.standard_channels import (
    make_cmd_vel_channel,
    make_drive_command,
    make_pose_channel,
)

BARRIER = Barrier(stop_time=0.5, clearance=0.02)
ROBOTS = tuple(Body(name, 0, size=(0.1, 0.1), drive=f"/{name}/cmd_vel") for name in "ab")
ROD = Body("rod", 0, size=(0.6, 0.1), drive="/rod/cmd_vel")
SQUARE = (Rectangle(-1, 1, -1, 1),)
ANGLES, SPEEDS = st.floats(-math.pi, math.pi), st.floats(-1, 1)


def filter_first_body(bodies, arena, poses, twist, barrier=BARRIER):
    barrier_filter = BarrierFilter(barrier, bodies, arena)
    barrier_filter.poses[:] = [(x, y, 0, yaw) for x, y, yaw in poses]
    (speed, turn_rate), obstacle = barrier_filter.filter_twist(0, twist)
    return speed, turn_rate, obstacle


@pytest.mark.parametrize(
    ("x", "yaw", "speed", "expected"),
    [(0.85, 0, 1, 0.2), (0.85, math.pi, -1, -0.2), (0.85, math.pi / 3, 1, 0.4), (0.97, 0, 1, 0)],
)
def test_speed_toward_an_edge_is_the_free_path_over_the_stop_time(x, yaw, speed, expected):
    result = filter_first_body(ROBOTS[:1], SQUARE, [(x, 0, yaw)], (speed, 0))
    assert result == (pytest.approx(expected), 0, "the arena's edge")


def test_robot_that_overlaps_the_edge_may_drive_back_in():
    assert filter_first_body(ROBOTS[:1], SQUARE, [(0.97, 0, 3)], (0.5, 1)) == (0.5, 1, "")


def test_boundary_between_adjacent_rectangles_is_not_an_edge():
    arena = Rectangle(0, 1, -1, 1), Rectangle(-1, 0, -1, 1)
    assert filter_first_body(ROBOTS[:1], arena, [(-0.06, 0, 0)], (1, 0)) == (1, 0, "")


@pytest.mark.parametrize(("contact_speed", "expected"), [(0, 0.18), (0.05, 0.23)])
def test_each_of_two_robots_may_close_half_of_their_gap(contact_speed, expected):
    barrier = Barrier(0.5, 0.02, contact_speed)
    result = filter_first_body(ROBOTS, (), [(0, 0, 0), (0.3, 0, 2)], (1, 3), barrier)
    assert result == (pytest.approx(expected), 3, "b")


def test_roped_robot_pulls_slowly_while_two_others_are_close():
    bodies = (*ROBOTS, ROBOTS[1], Body("load", 0))
    poses, barrier = [(2, 0, 0), (0, 0, 0), (0, 0.13, 0), (1, 0, 0)], Barrier(0.5, 0.02, 0, 0.25)
    assert filter_first_body(bodies, (), poses, (0.5, 0), barrier)[0] == pytest.approx(0.04)
    assert filter_first_body(bodies, (), poses, (-0.5, 0), barrier) == (-0.5, 0, "")


def test_long_body_does_not_swing_into_its_neighbour():
    poses = [(0, 0, 0), (0.3, 0.12, 0)]
    assert filter_first_body((ROD, ROBOTS[1]), (), poses, (0.2, 1))[:2] == pytest.approx((0.2, 0))
    assert filter_first_body((ROD, ROBOTS[1]), (), poses, (0.2, -1)) == (0.2, -1, "")


@given(st.floats(-1, 1), st.floats(-1, 1), ANGLES, SPEEDS, SPEEDS)
def test_filter_never_adds_motion(x, y, yaw, speed, turn_rate):
    poses = [(x, y, yaw), (0, 0, 0)]
    *twist, obstacle = filter_first_body((ROD, ROBOTS[1]), SQUARE, poses, (speed, turn_rate))
    for output, request in zip(twist, (speed, turn_rate), strict=True):
        assert min(request, 0) <= output <= max(request, 0)
    assert (obstacle == "") == (twist == [speed, turn_rate])


@given(st.lists(st.tuples(SPEEDS, SPEEDS, SPEEDS, SPEEDS), min_size=3, max_size=8))
def test_guard_keeps_robots_apart_and_inside_for_any_requests(requests):
    commands = tuple(make_drive_command(make_cmd_vel_channel(name), 1, 5) for name in "ab")
    channels = tuple(make_pose_channel(name) for name in "ab")
    plant = NodeSpec("/plant", None, None, (), channels)
    arena = (Rectangle(-0.3, 0.3, -0.2, 0.2),)
    guard = Guard(Graph(50, 9, plant, (), commands, (), ROBOTS, arena, barrier=BARRIER))
    poses = np.array([(-0.15, 0, 0, 0), (0.15, 0, 0, math.pi)])
    for twists in np.repeat(requests, 40, axis=0).reshape(-1, 2, 2):
        for channel, pose, command, twist in zip(channels, poses, commands, twists, strict=True):
            guard.receive_values(channel.topic, pose.tolist(), 0)
            guard.receive_values(command.request.topic, (twist * (1, 5)).tolist(), 0)
        output = guard.compute_output(0)
        assert not output.fault
        assert all(" near " in intervention for intervention in output.clamped)
        for pose, (speed, turn_rate) in zip(poses, output.commands, strict=True):
            pose += (
                np.array([speed * math.cos(pose[3]), speed * math.sin(pose[3]), 0, turn_rate]) / 50
            )
        assert math.dist(poses[0, :2], poses[1, :2]) > 0.119
        assert (np.abs(poses[:, :2]) < (0.2501, 0.1501)).all()
