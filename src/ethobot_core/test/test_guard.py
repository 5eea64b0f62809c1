"""The guard's rules."""

import dataclasses
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.graph import Channel, Command, Graph, NodeSpec
from ethobot_core.graph.guard import Guard
from ethobot_core.graph.scene import Body, Limit, Rectangle
from ethobot_core.messages import FORCE, POSE, TWIST, JointStateCodec

RAT_POSE, TENSION = Channel("/rat/pose", POSE), Channel("/rat/tension", FORCE)
WHEELS = Command(Channel("/rat/cmd_vel", TWIST), (-0.1, -1.0), (0.2, 1.0))
NECK = Command(Channel("/rat/neck", JointStateCodec(("neck",))), (-1.0,), (1.0,), hold_on_stop=True)
PLUS_MAZE = Graph(
    20,
    10,
    NodeSpec("/plant", None, None, (WHEELS.channel, NECK.channel), (RAT_POSE, TENSION)),
    (),
    (WHEELS, NECK),
    (),
    bodies=(Body("rat", 0),),
    arena=(Rectangle(-1, 1, -0.1, 0.1), Rectangle(-0.1, 0.1, -1, 1)),
    limits=(Limit(TENSION.topic, "wrench.force.x", high=5, description="too tight"),),
)
VALID_INPUTS = {
    RAT_POSE.topic: [0.5, 0.0, 0.0, 0.0],
    TENSION.topic: [1.0],
    WHEELS.request.topic: [0.1, 0.5],
    NECK.request.topic: [0.3],
}
MOVING, STOPPED = [[0.1, 0.5], [0.3]], [[0.0, 0.0], [0.3]]


def step_guard(guard, now, overrides=None):
    for topic, values in (VALID_INPUTS | (overrides or {})).items():
        if values is not None:
            guard.receive_values(topic, values, now)
    return guard.compute_output(now)


@given(st.floats(allow_nan=False, allow_infinity=False), st.floats(-2, 2))
def test_requests_are_clamped_only_when_out_of_range(speed, turn):
    output = step_guard(Guard(PLUS_MAZE), 0, {WHEELS.request.topic: [speed, turn]})
    assert output.commands[0] == [sorted((-0.1, speed, 0.2))[1], sorted((-1, turn, 1))[1]]
    assert bool(output.clamped) == (output.commands[0] != [speed, turn])


@pytest.mark.parametrize(
    ("topic", "values", "reason", "last_moving_tick"),
    [
        (
            RAT_POSE.topic,
            None,
            "/rat/pose was stale at 0.25 s: nothing valid for 0.2 s (tracking",
            4,
        ),
        (TENSION.topic, [math.nan], "its sensor is silent", 4),
        (WHEELS.request.topic, None, "its controller is silent", 4),
        (WHEELS.request.topic, [math.inf, 0], "/rat/cmd_vel_request was not finite at 0.05 s", 0),
        (NECK.request.topic, [math.nan], "/rat/neck_request was not finite", 0),
        (RAT_POSE.topic, [0.5, 0.11, 0, 0], "rat was outside the arena (x 0.50 m, y 0.11 m)", 0),
        (TENSION.topic, [5.01], "too tight: /rat/tension was 5.01, over 5", 0),
    ],
)
def test_latched_fault_stops_the_wheels_and_holds_the_servo(
    topic, values, reason, last_moving_tick
):
    guard = Guard(PLUS_MAZE)
    outputs = [step_guard(guard, n / 20, {topic: values} if 0 < n < 8 else None) for n in range(12)]
    expected = [MOVING] * (last_moving_tick + 1) + [STOPPED] * (11 - last_moving_tick)
    assert [output.commands for output in outputs] == expected
    assert reason in outputs[-1].fault


def test_arena_is_the_union_of_its_rectangles_and_is_optional():
    assert not step_guard(Guard(PLUS_MAZE), 0, {RAT_POSE.topic: [0.1, -1, 0, 0]}).fault
    open_floor = dataclasses.replace(PLUS_MAZE, arena=())
    assert not step_guard(Guard(open_floor), 0, {RAT_POSE.topic: [9, 9, 0, 0]}).fault


def test_start_blocker_clears_with_its_cause():
    guard = Guard(PLUS_MAZE, -math.inf)
    assert "nothing valid on /rat/tension" in guard.get_start_blocker(100)
    step_guard(guard, 100, {RAT_POSE.topic: [2, 2, 0, 0]})
    assert "outside the arena" in guard.get_start_blocker(100)
    step_guard(guard, 101)
    assert guard.get_start_blocker(101) == ""
    assert guard.get_start_blocker(101.3)
