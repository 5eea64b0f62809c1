"""Parsing of rig files, and their binding to a graph."""

import dataclasses

import pytest

from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError
from ethobot_core.graph import Channel, Command, Graph, NodeSpec
from ethobot_core.messages import ODOMETRY, TWIST, numbers
from ethobot_drivers.calibration.curves import Calibration
from ethobot_drivers.rig.base_timeouts import require_stop_time, store_stop_time
from ethobot_drivers.rig.bindings import bind_rig
from ethobot_drivers.rig.config import read_rig

RIG_YAML = """\
experiment: demo
arena: [[-1, 1, -1, 1]]
boards:
  rat:
    port: /dev/ttyUSB0
    inputs:
      floor.left: {kind: floor, pin: A0, points: [[100, 0], [900, 1]]}
      floor.right: {kind: floor, pin: A1, points: [[100, 0], [900, 1]]}
    wheels: {radius: 0.03, track: 0.1, counts_per_turn: 600, top_speed: 0.3}
"""
BASE_YAML = (
    "bases: {rat: {command: /bot/cmd_vel, stamped: true, timeout: 0.5, odometry: /bot/odom}}\n"
)
FLOOR, ODOM = Channel("/rat/floor", numbers("left", "right")), Channel("/rat/odom", ODOMETRY)
DRIVE_COMMAND = Command(Channel("/rat/cmd_vel", TWIST), (-1, -1), (1, 1))
PLANT = NodeSpec("/plant", None, None, (DRIVE_COMMAND.channel,), (FLOOR, ODOM))
GRAPH = Graph(20, 1, PLANT, (), (DRIVE_COMMAND,), (FLOOR, ODOM))


@pytest.fixture
def parse_rig(tmp_path):
    def parse_text(text):
        (tmp_path / "rig.yaml").write_text(text, newline="")
        return read_rig(tmp_path / "rig.yaml")

    return parse_text


def test_letter_case_bom_and_crlf_are_ignored(parse_rig):
    variant = RIG_YAML.replace("rat:", "Rat:").replace("A0", "a0").replace("top_speed", "Top-Speed")
    assert parse_rig("\ufeff" + variant.replace("\n", "\r\n\r\n")) == parse_rig(RIG_YAML)


@pytest.mark.parametrize("name", ["towing", "towing_mocap", "cable", "maze", "rats"])
def test_rig_round_trips_through_yaml(checkout, tmp_path, name):
    rig = read_rig(checkout / f"examples/rigs/{name}.yaml")
    write_yaml(rig, tmp_path / "copy.yaml")
    assert read_rig(tmp_path / "copy.yaml") == rig


def test_board_supplies_sensors_alongside_third_party_base(parse_rig):
    base, board = bind_rig(parse_rig(RIG_YAML + BASE_YAML), GRAPH, Calibration())
    assert (base.motor_command, base.odometry) == (DRIVE_COMMAND.channel, ODOM)
    assert (board.motor_command, board.odometry) == (None, None)
    assert list(board.sensor_channels) == [FLOOR]
    left, _ = board.sensor_channels[FLOOR]
    assert (left.lookup_table.values[500], left.lookup_table.get_fault(0)) == (0.5, "disconnected")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("radius", "raduis", "unknown key `boards.rat.wheels.raduis`. Did you mean `radius`"),
        ("radius: 0.03, ", "", "`boards.rat.wheels.radius` must be given"),
        ("0.03", "30", "boards.rat.wheels.radius: `30` is not valid; expected a number from"),
        ("[[-1, 1, -1, 1]]", "[[-1,5, 1,5]]", "is ambiguous; write decimals with a point"),
        ("0.03", "0,03", "write decimals with a point"),
        ("track", "top-speed: 1, track", "`top_speed` is given twice"),
        ("A1", "A0", "floor.left and floor.right have the same pin, A0"),
        ("[900, 1]", "[100, 1]", "`points` needs two or more"),
        ("[[-1, 1, -1, 1]]", "[[1, -1, -1, 1]]", "[1.0, -1.0, -1.0, 1.0] is empty"),
        ("experiment", "format: 2\nexperiment", "format 2 is newer"),
        ("experiment", "remote: [mouse]\nexperiment", "`mouse` is neither"),
        ("floor.right", "floor.centre", "boards.rat.inputs.floor.right is required"),
        ("  rat:", "  mouse:", "the config needs rat, but the rig's robots are mouse"),
        ("    wheels", "    #", "boards.rat.wheels is required for /rat/cmd_vel"),
        ("kind: floor, pin: A0", "kind: force, pin: A0", "rat/floor.left is not calibrated"),
        (
            "boards",
            "sources: {rat/flor: {}}\nboards",
            "`sources.rat/flor`. Did you mean `rat/floor`",
        ),
        ("boards", "sources: {rat/floor: {topik: /a}}\nboards", "`sources.rat/floor.topik`"),
        ("boards", "sources: {rat/floor: {topic: /a}}\nboards", "supplies this channel too"),
        ("boards", "sources: {rat/floor: {frame: a}}\nboards", "`frame` does not apply"),
        ("boards", "sources: {rat/floor: {topic: /a, fields: x}}\nboards", "each of left, right"),
        ("boards", "sources: {rat/floor: {topic: /rat/odom}}\nboards", "another of ethobot's"),
        ("boards", "sources: {rat/floor: {topic: a}}\nboards", "not an absolute topic name"),
        ("boards", "sources: {rat/pose: {topic: /tf}}\nboards", "or `frame` alone"),
        ("boards", "sources: {a/pose: {frame: a}, b/pose: {frame: /a}}\nboards", "same frame, a"),
        (
            "boards",
            BASE_YAML.replace("0.5", "2") + "boards",
            "expected a number from 0.01 to 0.5 s",
        ),
        ("boards", BASE_YAML.replace("bot/c", "rat/c") + "boards", "one of ethobot's own topics"),
    ],
)
def test_invalid_rig_error_names_the_key(parse_rig, old, new, message):
    with pytest.raises(InputError) as error:
        bind_rig(parse_rig(RIG_YAML.replace(old, new, 1)), GRAPH, Calibration())
    assert message in str(error.value)


def test_base_alone_needs_no_board(parse_rig):
    (base,) = bind_rig(parse_rig("experiment: demo\n" + BASE_YAML), GRAPH, Calibration())
    assert (base.motor_command, base.is_monitor) == (DRIVE_COMMAND.channel, False)


def test_base_needs_timeout_measured_on_its_topic_and_within_its_limit(parse_rig, tmp_path):
    path, base = tmp_path / "rig.yaml", parse_rig(RIG_YAML + BASE_YAML).bases["rat"]
    store_stop_time(path, "rat", base, 0.55)
    assert require_stop_time(path, "rat", base) == 0.55
    with pytest.raises(InputError, match=r"0\.55 s after its last command, but `timeout` is 0\.1"):
        require_stop_time(path, "rat", dataclasses.replace(base, timeout=0.1))
    with pytest.raises(InputError, match="no command timeout has been measured"):
        require_stop_time(path, "rat", dataclasses.replace(base, command="/other"))
    store_stop_time(path, "rat", base, None)
    with pytest.raises(InputError, match="no command timeout has been measured"):
        require_stop_time(path, "rat", base)


def test_servo_range_beyond_pulse_limits_is_rejected(parse_rig):
    neck = Command(Channel("/rat/neck", numbers("neck")), (-2,), (2,), hold_on_stop=True)
    graph = dataclasses.replace(GRAPH, commands=(DRIVE_COMMAND, neck))
    with pytest.raises(InputError, match=r"-2\.00 rad needs a pulse of 300 µs"):
        bind_rig(parse_rig(RIG_YAML + "    servos: {neck: {output: 0}}"), graph, Calibration())


def test_yaml_merge_key_copies_another_board(parse_rig):
    rig = parse_rig(
        RIG_YAML.replace("rat:", "rat: &rat") + "  Mouse: {<<: *rat, port: a}\nremote: [MOUSE]\n"
    )
    assert rig.boards["mouse"].wheels == rig.boards["rat"].wheels
    assert (rig.boards["mouse"].port.name, rig.remote) == ("a", ("mouse",))
