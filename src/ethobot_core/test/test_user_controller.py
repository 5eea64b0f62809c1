import pytest

from ethobot_core.errors import InputError, RunError
from ethobot_core.user_controller import UserController


@pytest.fixture
def make_controller(tmp_path):
    def write_and_load(result="0", defaults="{}", params=None):
        file = tmp_path / "mine.py"
        file.write_text(
            f"import numpy as np\nPARAMS = {defaults}\n"
            f"def step(params, state, observation, dt):\n    return {result}\n"
        )
        return UserController(f"{file}:step", params or {}, {"max_speed": 0.1}, 0, 1)

    return write_and_load


@pytest.mark.parametrize(
    "result", ["1, 2, 3", "np.arange(1, 4)", "1.0, np.array([2.0, 3.0])", "[1, [2, 3]]"]
)
def test_scalars_and_arrays_are_flattened_into_one_action(make_controller, result):
    assert make_controller(result).step(None, 0.05, sizes=(3,)).tolist() == [1, 2, 3]


@pytest.mark.parametrize("result", ["None", "True", "'1'", "1j", "()", "1, 2", "[[1, [2]]]"])
def test_non_numeric_or_wrong_size_result_is_rejected(make_controller, result):
    with pytest.raises(RunError, match=r"`step` returned .*; expected a number$"):
        make_controller(result).step(None, 0.05, sizes=(1,))


def test_robots_do_not_share_a_list_parameter(make_controller):
    params = {"gains": [1, 2]}
    robots = [make_controller("params.gains.pop()", "{'gains': []}", params) for _ in range(2)]
    assert [robot.step(None, 0.05, sizes=(1,))[0] for robot in robots] == [2, 2]
    assert params == {"gains": [1, 2]}


@pytest.mark.parametrize(
    ("defaults", "message"),
    [("0.5", "must be a dict"), ("{1: 2}", "must be a dict"), ("{'max_speed': 0.01}", "max_speed")],
)
def test_invalid_params_declaration_is_rejected(make_controller, defaults, message):
    with pytest.raises(InputError, match=message):
        make_controller(defaults=defaults)


def test_each_robot_has_its_own_copy_of_the_modules_beside_its_controller(tmp_path):
    for start in (10, 20):
        (directory := tmp_path / str(start)).mkdir()
        (directory / "my_law.py").write_text(
            f"import itertools\ncount = itertools.count({start})\n"
        )
        (directory / "mine.py").write_text(
            "import my_law\ndef step(*_): return next(my_law.count)\n"
        )
    robots = [UserController(f"{tmp_path}/{n}/mine.py:step", {}, {}, 0, 1) for n in (10, 10, 20)]
    assert [robot.step(None, 0.05, sizes=(1,))[0] for robot in robots] == [10, 10, 20]
