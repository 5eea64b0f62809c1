"""The Python examples and the Python names of the 0.1.0 manual still work."""

import dataclasses
import importlib
import inspect
import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

FIXTURES = Path(__file__).with_name("format_1")
EXAMPLES = FIXTURES / "examples"

MODULE_ATTRIBUTES = {
    "ethobot.hardware.emulated_rig": "",
    "ethobot.registry": "load_experiment",
    "ethobot_core.bags": "Bag Bag.messages",
    "ethobot_core.config": "Config Config.CONTROLLERS",
    "ethobot_core.errors": "InputError",
    "ethobot_core.evolution": "",
    "ethobot_core.experiment": "Experiment.config Experiment.simulate Measure PaperStudy",
    "ethobot_core.findings": "Findings Plot Section",
    "ethobot_core.graph": "Channel Command.request Graph NodeSpec",
    "ethobot_core.kernels.jit": "kernel",
    "ethobot_core.messages": "POSE TWIST numbers",
    "ethobot_core.graph.scene": "World",
    "ethobot_core.settings": "setting",
    "ethobot_core.tables": "",
    "ethobot_core.tracking_files": "read_tracking_file",
    "ethobot_core.user_controller": "UserController",
    "ethobot_drivers": "",
    "gfs_cable.fuzzy.inference": "evaluate",
    "gfs_cable.fuzzy.scikit": "to_control_system",
    "gfs_cable.model": "load_rule_base",
    "rat_maze_ga.rig": "markers",
    "rat_td": "",
    "sim_worlds.nodes.bridge": "",
    "sim_worlds.template": "Template.listen Template.command Template.sense Template.drive",
    "sim_worlds.templates.rats": "TEMPLATE",
    "tag_tracker.transport": "PROFILE",
    "towing_ctrl.calibration": "",
}
# For each callable, the number of positional arguments and the keywords that the manual shows.
CALL_SIGNATURES = {
    "ethobot_core.experiment.Experiment": (
        0,
        "name title config_type graph score measures describe "
        "compiled_trial study lab_files training",
    ),
    "ethobot_core.config.Config": (0, "controller duration seed"),
    "ethobot_core.graph.Command": (0, "channel low high"),
    "ethobot_core.graph.Graph": (5, "watched bodies world arena limits"),
    "ethobot_core.graph.scene.World": (2, ""),
    "ethobot_core.tracking_files.read_tracking_file": (1, "fps min_likelihood"),
    "gfs_cable.model.load_rule_base": (1, ""),
}
OBSERVATION_FIELDS = {
    "towing": ("force", "angle", "speed"),
    "cable": ("distance_error", "angle", "speed_toward", "speed_across"),
    "maze": ("area", "previous", "heading", "walls"),
    "rats": ("time", "pose", "joints", "partner"),
}


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def import_documented_module(name):
    """Import `name`, or skip if an optional third-party dependency is not installed."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name.partition(".")[0] not in ("gz", "rclpy", "skfuzzy"):
            raise
        pytest.skip(f"{name} requires {error.name}")


def run_example(file_name):
    """Run an example, and return its globals."""
    return runpy.run_path(str(EXAMPLES / file_name))


@pytest.mark.parametrize("module_name", MODULE_ATTRIBUTES)
def test_documented_names_exist(module_name):
    module = import_documented_module(module_name)
    assert inspect.ismodule(module)
    for dotted_name in MODULE_ATTRIBUTES[module_name].split():
        value = module
        for name in dotted_name.split("."):
            assert hasattr(value, name), dotted_name
            value = getattr(value, name)


@pytest.mark.parametrize("path", CALL_SIGNATURES)
def test_documented_arguments_exist(path):
    module_name, _, name = path.rpartition(".")
    target = getattr(importlib.import_module(module_name), name)
    positional_count, keywords = CALL_SIGNATURES[path]
    arguments = inspect.signature(target).bind(
        *[None] * positional_count, **dict.fromkeys(keywords.split())
    )
    assert set(keywords.split()) <= arguments.arguments.keys()
    if dataclasses.is_dataclass(target):
        assert set(keywords.split()) <= {field.name for field in dataclasses.fields(target)}


@pytest.mark.parametrize("name", OBSERVATION_FIELDS)
def test_observation_has_documented_fields_in_order(name):
    from ethobot.registry import load_experiment

    Path("probe.py").write_text(
        "from pathlib import Path\n"
        "def step(params, state, observation, dt):\n"
        "    Path('fields.txt').write_text(' '.join(observation._fields))\n"
        f"    return {(0, 0) if name == 'rats' else 0}\n"
    )
    experiment = load_experiment(name)
    experiment.simulate(experiment.config({"controller": "probe.py:step", "duration": 1}))
    expected = OBSERVATION_FIELDS[name]
    assert tuple(Path("fields.txt").read_text().split())[: len(expected)] == expected


def test_architecture_example_runs():
    variables = run_example("architecture.py")
    assert variables["trial"].tracks.of("load").x[-1] == pytest.approx(3.5826423227707247, abs=1e-9)


def test_cable_example_runs(capsys):
    pytest.importorskip("skfuzzy")
    variables = run_example("cable.py")
    assert float(capsys.readouterr().out.strip("[]\n")) == pytest.approx(4.70654037)
    assert len(list(variables["system"].antecedents)) == 4


def test_recordings_example_runs(capsys):
    shutil.copytree(FIXTURES / "results/towing", "runs/my_run")
    run_example("recordings.py")
    positions = [float(line) for line in capsys.readouterr().out.splitlines()]
    assert len(positions) == 81
    assert positions[-1] > positions[0]


def test_tracking_files_example_runs():
    shutil.copy(EXAMPLES / "pair_DLC.csv", ".")
    nose = run_example("tracking_files.py")["nose"]
    assert (nose.time[3], nose.x[3], nose.y[3]) == pytest.approx((0.1, 106, 50))
    assert len(nose.z) == 10


@pytest.mark.parametrize("controller", ["mine.py:pull", "follow_tension.py:step"])
def test_controller_example_moves_load(controller):
    from ethobot.registry import load_experiment

    towing = load_experiment("towing")
    keys = {"controller": f"{EXAMPLES}/{controller}", "params": {"cruise": 0.04}, "duration": 10}
    assert towing.score(towing.simulate(towing.config(keys)))["speed_m_s"] > 0.02


def test_external_node_example_moves_load(ethobot, read_rows):
    pytest.importorskip("rclpy")
    environment = os.environ | {
        "ROS_DOMAIN_ID": "100",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
    }
    keys = ["controller=external", "max_speeds=[0.04,0.12]", "domain=100", "duration=5"]
    command = [sys.executable, EXAMPLES / "external_node.py", "2"]
    with subprocess.Popen(command, env=environment) as node:
        try:
            ethobot("run", "towing", *(f"--set={key}" for key in keys), "--out=out")
        finally:
            node.kill()
    assert float(read_rows("out/trials.csv")[0]["speed_m_s"]) > 0.02


def test_docking_example_runs_and_replays(ethobot, read_rows, tmp_path, monkeypatch):
    pytest.importorskip("rclpy")
    shutil.copy(EXAMPLES / "docking/docking.py", ".")
    project = tomllib.loads((EXAMPLES / "docking/pyproject.toml").read_text())["project"]
    ((group, entry_points),) = project["entry-points"].items()
    metadata = Path("docking-0.1.0.dist-info")
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: docking\nVersion: 0.1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\ndocking = {entry_points['docking']}\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    ethobot("run", "docking", "--out=docked")
    assert float(read_rows("docked/trials.csv")[0]["gap_m"]) < 0.01
    ethobot("replay", "docked", "--set=gain=1", "--out=replayed")
    assert read_rows("replayed/trials.csv")[0]["identical"] == "false"
    ethobot("study", "docking", "--vary=gain=0.2,0.5", "--trials=2", "--out=study")
    assert [row["completed"] for row in read_rows("study/trials.csv")] == ["true"] * 4
