from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.config import Config, apply_overrides, read_overrides, read_section, to_yaml
from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError
from ethobot_core.settings import REQUIRED, Unparsed, setting

ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
)


@dataclass(frozen=True)
class Motor:
    gain: float = setting(1.0, "Gain", "", 0, 2)


@dataclass(frozen=True)
class ExampleConfig(Config):
    CONTROLLERS = ("basic",)
    controller: str = setting("basic", "Controller")
    speeds: tuple[float, ...] = setting((0.1,), "Speeds", "m/s", 0, 1, (1, 4))
    file: Path | None = setting(None, "A file")
    motor: Motor = Motor()


def load_config(directory, content, *assignments):
    (directory / "config.yaml").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return apply_overrides(
        ExampleConfig(), read_overrides(ExampleConfig, directory / "config.yaml", assignments)
    )


@pytest.mark.parametrize(
    "content",
    [
        "speeds: [0.01, 0.5]\nmotor:\n  gain: 2\nreal_time: true\n",
        "\ufeff# mine\r\nSpeeds: 1e-2, .5\r\n\r\nMotor.Gain: '2'\r\nReal-Time: Yes\r\n",
        "speeds:\n- 0.01\n- 0.5\nmotor: {gain: 2.0}\nreal_time: on\n".encode("utf-16"),
        "format: 1\nspeeds:\t[0.01,0.5]\t\nmotor:\n\tgain: 2\nstudy:\nReal Time: 1\n",
        "speeds:\xa00.01; 0.5\nmotor:\n\xa0\xa0gain: 2\nreal_time: true\n",
        "<<: {real_time: true, Speeds: 1}\nspeeds: [0.01, 0.5]\nmotor.gain: 02\n",
    ],
)
def test_equivalent_yaml_spellings_give_the_same_config(tmp_path, content):
    assert load_config(tmp_path, content) == ExampleConfig(
        speeds=(0.01, 0.5), motor=Motor(2), real_time=True
    )


def test_assignments_override_file_and_paths_are_relative_to_it(tmp_path):
    config = load_config(tmp_path, "seed: 1\nfile: data.csv", "seed=2")
    assert (config.seed, config.file) == (2, tmp_path / "data.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gain: 1", "Did you mean `motor.gain`"),
        ("motor: {gain: 3}", "motor.gain: `3` is not valid; expected a number from 0 to 2"),
        ("duration: 1,5", "decimals with a point"),
        ("duration: nan", "duration"),
        ("seed: 1.5", "whole number"),
        ("seed: 1\nSeed: 2", "twice"),
        ("speeds: [0.1, 0.", "not valid YAML"),
        ("speeds: [0,1, 0,1]", "line 1: `.0,1, 0,1.` is ambiguous"),
        ("speeds: 0,1; 0,1", "decimals with a point"),
        ("speeds: 0,01", "decimals with a point"),
        ("params: {gain: 0,5}", "decimals with a point"),
        ("params:\n  gain: 0,5", "`{gain: 0,5}` is not valid .write decimals with a point"),
        ("real-time: no\nreal_time: yes", "twice"),
        ("motor:\n  gain: 1\nstudy:\n\ttrials: 2", "line 4: .* both tabs and spaces"),
        ("My trial\nseed: 1", "line 2: .* the line above"),
        ("format: 2", "newer than this release"),
        ("? [seed]\n: 1", "a name as the key"),
        ('file: "a\\0"', "expected a file"),
        pytest.param("seed: " + "[" * 600, "nested too deeply", id="deep"),
        pytest.param(ALIAS_BOMB, "over the limit of 50,000 values", id="aliases"),
        pytest.param("#" * 1_100_000, "over the limit of 1 MB", id="large"),
        ("- 1", "key: value"),
        ("controller: best", "basic, external"),
    ],
)
def test_invalid_config_error_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_config(tmp_path, content)


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=4), st.integers(0, 2**32 - 1), st.floats(0, 2)
)
def test_config_round_trips_through_yaml(tmp_path_factory, speeds, seed, gain):
    config = ExampleConfig(speeds=tuple(speeds), seed=seed, motor=Motor(gain))
    assert load_config(tmp_path_factory.mktemp("config"), to_yaml(config)) == config


@given(
    st.sampled_from(["speeds", "seed", "motor", "params", "controller", "study.vary"]), st.text()
)
def test_arbitrary_assignment_is_valid_or_raises_input_error(key, text):
    try:
        config = apply_overrides(
            ExampleConfig(), read_overrides(ExampleConfig, None, [f"{key}={text}"])
        )
    except InputError as error:
        assert key.split(".")[0] in str(error)
    else:
        assert all(0 <= speed <= 1 for speed in config.speeds)


def test_params_types_are_inferred(tmp_path):
    config = load_config(
        tmp_path, "params: {a: 1e-3, b: no, c: 010, d: '010', e: 'no', f: ~, g: left}"
    )
    assert list(config.params.values()) == [0.001, False, 10, "010", "no", None, "left"]


@given(st.sampled_from(["1e3", "08", "No", "none", "nan", "1,5", "", "a:\xa0b\t"]) | st.text())
def test_string_param_round_trips_as_string(tmp_path_factory, text):
    config = ExampleConfig(params={"label": text})
    assert load_config(tmp_path_factory.mktemp("config"), to_yaml(config)) == config


def test_device_file_is_rejected():
    with pytest.raises(InputError, match="not a file"):
        read_overrides(ExampleConfig, Path("/dev/zero"), [])


@dataclass(frozen=True)
class Sensor:
    pin: int = setting(REQUIRED, "Pin", "", 0, 7)
    name: str = setting("", "Name")
    table: Path | None = setting(None, "Calibration table")

    def __post_init__(self):
        if self.pin == 7:
            raise InputError("pin 7 is reserved")


@dataclass(frozen=True)
class Robot:
    motor: Motor = Motor(0.5)
    bumper: Sensor | None = setting(None, "An optional section")
    inputs: dict[str, Sensor] = setting({}, "Sections by name")
    tags: tuple[Sensor, ...] = setting((), "Named sections")
    extras: dict[str, Unparsed] = setting({}, "Unvalidated values")


def load_robot(directory, content, *assignments):
    (directory / "robot.yaml").write_text(content)
    return read_section(Robot, directory / "robot.yaml", assignments)


@pytest.mark.parametrize("tags", ["{Left: {pin: 3}}", "[{Name: Left, pin: 3}]"])
def test_nested_sections_load_merge_and_round_trip(tmp_path, tags):
    content = "bumper: {pin: 1, table: a.csv}\ninputs: {Floor.Left: {pin: 2}}\n"
    content += f"tags: {tags}\nextras: {{A: {{b: 1}}}}"
    robot = load_robot(tmp_path, content, "bumper.pin=5", "tags.Left.pin=4")
    assert robot == Robot(
        Motor(0.5),
        Sensor(5, table=tmp_path / "a.csv"),
        {"floor.left": Sensor(2)},
        (Sensor(4, "Left"),),
        {"a": {"b": "1"}},
    )
    assert load_robot(tmp_path, content, "bumper=null").bumper is None
    write_yaml(robot, tmp_path / "copy.yaml")
    assert read_section(Robot, tmp_path / "copy.yaml") == robot


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("bumper:", "robot.yaml: `bumper.pin` must be given"),
        ("inputs: {a: {}}", "`inputs.a.pin` must be given"),
        ("inputs: {a: {pun: 1}}", "unknown key `inputs.a.pun`. Did you mean `pin`"),
        ("tags: {a: {pin: 9}}", "tags.a.pin: `9` is not valid"),
        ("tags: {a: {pin: 7}}", "tags.a: pin 7 is reserved"),
        ("tags: [{name: a, pin: 1}, {name: a, pin: 2}]", "unique `name`"),
        ("tags: [1, 2]", "tags: expected indented lines"),
    ],
)
def test_invalid_section_error_names_the_full_key(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_robot(tmp_path, content)
