"""A user's controller gives the same trial in the compiled loop as in Python."""

import importlib
import logging
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import ethobot
from ethobot.registry import load_experiment
from ethobot_core.errors import RunError
from ethobot_core.graph.simulation import simulate_graph
from ethobot_core.kernels.fingerprint import compute_fingerprint
from ethobot_core.user_controller import load_user_function

FORMAT_1_CONTROLLERS = Path(__file__).with_name("format_1") / "controllers"
TOWING = """
    import math
    import filters

    PARAMS = {"cruise": 0.05, "weights": [0.5, 0.25], "mode": "turn"}
    STATE = {"force": 0.0, "count": 0, "history": [0, 0]}

    def step(params, state, observation, dt):
        state.force = filters.smooth(state.force, observation.force)
        state.history[state.count % 2] = state.force
        state.count += 1
        load = params.weights[0] * state.history[0] + params.weights[1] * state.history[1]
        speed = params.cruise - 0.01 * load + state.rng.normal(0, 0.01) * state.rng.integers(0, 3)
        return speed, 0.2 * math.sin(state.count * dt) if params.mode == "turn" else 0
"""
CABLE = """
    def step(params, state, observation, dt):
        x, y = params.anchor
        return 3 + 0.1 * x + 90 * observation.distance_error + state.rng.uniform(0, 0.1)
"""
MAZE = """
    def step(params, state, observation, dt):
        if observation.walls[0] or observation.area % 5 == 4:
            return 6
        return 3 + state.rng.integers(0, 3) if observation.area == 0 else 3
"""
STATE_MACHINE = """
    import numpy as np

    ZEROS = np.zeros(2)
    STATE = {"mode": "go", "count": 0, "total": ZEROS, "last": ZEROS}

    def step(params, state, observation, dt):
        state.count += 1
        if state.count > 60:
            state.mode = "reverse" if state.count**2 % 3 else "go"
        state.total += 1e-4
        noise = state.rng.integers(3) + state.rng.choice([-1, 0, 2]) + state.rng.choice(5)
        return state.last[0] + 0.002 * noise + (-0.01 if state.mode == "reverse" else 0.03)
"""
OBSERVATION_WRITER = """
    def step(params, state, observation, dt):
        offset = observation.partner
        if observation.time > 2:
            offset -= observation.pose
            observation.joints[:] = 0.1
        return 0.05, offset[0]
"""


@pytest.fixture
def write_controller(tmp_path):
    def write_file(source, gain=0.1):
        (tmp_path / "filters.py").write_text(f"def smooth(a, b): return a + {gain} * (b - a)\n")
        (tmp_path / "mine.py").write_text(textwrap.dedent(source))
        return f"{tmp_path}/mine.py:step"

    return write_file


def make_source(body, header=""):
    return f"import numpy as np\n{header}\ndef step(params, state, observation, dt):\n    {body}\n"


def assert_same_trial(name, keys):
    experiment = load_experiment(name)
    config = experiment.config({"duration": 8, "seed": 4, **keys})
    assert experiment.find_compile_obstacle(config) == ""
    expected = simulate_graph(experiment.graph(config))
    for topic, signal in experiment.compiled_trial(config).signals.items():
        np.testing.assert_allclose(signal.values[:-1], expected[topic].values[:-1], 0, 1e-9)


@pytest.mark.parametrize("name", ["towing", "cable", "maze", "rats"])
def test_compiled_trial_equals_interpreted_trial(name, write_controller):
    source = {"towing": TOWING, "cable": CABLE, "maze": MAZE}.get(name)
    controller = write_controller(source) if source else f"{FORMAT_1_CONTROLLERS}/{name}.py:step"
    assert_same_trial(name, {"controller": controller})


def test_state_machine_with_random_draws_is_compiled(write_controller):
    assert_same_trial("towing", {"controller": write_controller(STATE_MACHINE)})


def test_write_to_an_observation_does_not_change_the_trial(write_controller):
    controller = write_controller(OBSERVATION_WRITER)
    assert_same_trial("rats", {"controller": controller})


def test_module_that_the_caller_imported_is_unchanged(write_controller, tmp_path, monkeypatch):
    controller = write_controller(TOWING)
    monkeypatch.syspath_prepend(tmp_path)
    smooth = importlib.import_module("filters").smooth
    try:
        assert_same_trial("towing", {"controller": controller})
    finally:
        filters = sys.modules.pop("filters")
    assert filters.smooth is smooth


def test_fingerprint_follows_a_module_with_a_standard_name(write_controller, tmp_path):
    controller = write_controller(make_source("return turtle.get_speed()", "import turtle"))
    fingerprints = set()
    for speed in (0.1, 0.25):
        (tmp_path / "turtle.py").write_text(f"def get_speed(): return {speed}")
        fingerprints.add(compute_fingerprint(load_user_function(controller, {}, {}).function))
    assert len(fingerprints) == 2


def test_edit_of_an_imported_module_takes_effect(write_controller):
    for gain in (0.1, 0.25):
        assert_same_trial("towing", {"controller": write_controller(TOWING, gain)})


@pytest.mark.parametrize(
    ("body", "header", "obstacle"),
    [
        ("state.x = 1.0; return 0.01", "", "`x` is not declared in STATE"),
        ("state.x += dt; return 0.01", "STATE = {'x': 0}", "`x` is declared as int64"),
        ("state.x = state.x * 2; return 0.01", "STATE = {'x': [1, 2]}", "replaces the array `x`"),
        ("params.w[0] += dt; return 0.01", "PARAMS = {'w': [0, 0]}", "in a sequence of int64"),
        ("state.s = state.s + 'a'; return 0.01", "STATE = {'s': 'a'}", "may exceed 32"),
        ("return 0.01 * 2**-state.n", "STATE = {'n': 0}", "exponent of an integer"),
        ("if dt > 0: x = 0.01\n    return x", "", "`x` is not assigned in every branch"),
        ("return 0 * np.random.random()", "", "global random generator"),
        ("return OFFSET", "OFFSET = np.random.random() / 100", "differ each time"),
        ("return json.loads('0.01')", "import json", "line 4: "),
        ("return len(params.a * 2) / 100", "PARAMS = {'a': [1, 2]}", "other values on"),
    ],
)
def test_other_code_is_interpreted_with_a_reason(write_controller, body, header, obstacle):
    towing = load_experiment("towing")
    config = towing.config({"controller": write_controller(make_source(body, header))})
    assert obstacle in towing.find_compile_obstacle(config)


@pytest.mark.parametrize(
    ("action", "error"),
    [
        ("0.01 / (state.n < 40)", "ZeroDivisionError"),
        ("min(0.01, math.sqrt(40 - state.n))", "ValueError"),
    ],
)
def test_error_in_compiled_code_names_its_line(write_controller, action, error):
    source = make_source(f"state.n += 1; return {action}", "import math; STATE = {'n': 0}")
    towing = load_experiment("towing")
    config = towing.config({"controller": write_controller(source)})
    assert towing.find_compile_obstacle(config) == ""
    with pytest.raises(RunError, match=f"mine.py, line 4: {error}"):
        towing.simulate(config)


def test_endless_compiled_loop_fails_its_trial(write_controller, tmp_path, caplog):
    body = "state.n += 1\n    while state.n > 40 and params.hangs: state.n += 0\n    return 0.01"
    source = make_source(body, "STATE = {'n': 0}; PARAMS = {'hangs': 0}")
    keys = {"controller": write_controller(source), "duration": 5, "timeout": 2}
    with caplog.at_level(logging.INFO, "ethobot"):
        result = ethobot.run_study(
            "towing",
            keys,
            vary={"params.hangs": [0, 1]},
            trial_count=1,
            output_directory=tmp_path / "out",
        )
    assert "not compiled" not in caplog.text
    assert result.trials["completed"].to_list() == [True, False]
    assert "did not return within 2 s" in result.trials["error"][1]


def test_study_stops_if_its_controller_is_edited(write_controller, tmp_path):
    body = "print('# edited', file=open(__file__, 'a'), flush=True); return 0.01"
    keys = {"controller": write_controller(make_source(body)), "duration": 1}
    with pytest.raises(RunError, match="changed during the trials"):
        ethobot.run_study("towing", keys, trial_count=2, output_directory=tmp_path / "out")
