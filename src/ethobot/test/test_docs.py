"""The manual's commands, code and links work."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import av
import cv2
import pytest
import yaml

from ethobot.cli.main import parse_command_line
from ethobot.cli.options import collect_overrides
from ethobot.registry import list_experiments, load_experiment
from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.config import TrackerSetup, parse_bodies, write_setup
from tag_tracker.emulation.renderer import Renderer

CHECKOUT = Path(__file__).resolve().parents[3]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
RUNNABLE_PAGES = (*list_experiments(), "controllers", "recordings", "studies", "tracker")
UNRUNNABLE_PATTERN = re.compile(r"--resume|--scheduler|hardware|gazebo|/dev/|rat_pairs")
PLACEHOLDER_PATHS = {
    "CAMERA_FILES": "towing/OHCData/3Robot/Stepping",
    "EXPORTS": "maze/rats_ethovision",
    "arena.yaml": "maze/rats_ethovision/arena.yaml",
}
SHORTENING_OPTIONS = {
    "run": ["--set=duration=5"],
    "study": ["--set=duration=12", "--trials=2"],
    "tune": ["--set=duration=12", "--trials=2", "--generations=1"],
    "train cable": ["--set=training.generations=1", "--set=training.scenarios=4"],
    "train maze": ["--set=evolution.generations=1", "--set=evolution.check_trials=2"],
    "train rats": ["--set=imitation.rounds=0"],
}


def read_code_blocks(page, *languages):
    text = page.read_text(encoding="utf-8")
    matches = re.findall(r"^ *```(\w*)\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    return [code for language, code in matches if language in languages]


def read_commands(page):
    lines = "".join(read_code_blocks(page, "sh", "")).replace("\\\n", " ").splitlines()
    matches = (re.match(r" *(?:\S+/)?ethobot (?!--help)(.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in matches if match]


def get_page_id(page):
    return str(page.relative_to(CHECKOUT))


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_documented_commands_have_valid_options_and_keys(page):
    for argv in read_commands(page):
        _, arguments = parse_command_line(argv)
        if getattr(arguments, "experiment", None) in list_experiments():
            arguments.config = None
            overrides = collect_overrides(
                load_experiment(arguments.experiment).config_type, arguments
            )
            assert len(overrides) >= len(arguments.set)


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.fixture
def working_directory(data, tmp_path, monkeypatch):
    """Change to a directory with real data under the manual's placeholder names."""
    for name, source in PLACEHOLDER_PATHS.items():
        (tmp_path / name).symlink_to(data / source)
    (tmp_path / "recordings").mkdir()
    pairs = sorted((data / "rats/rat_pairs").glob("*.csv"))
    for pair in pairs[:2]:
        (tmp_path / "recordings" / pair.name).symlink_to(pair)
    (tmp_path / "pair.csv").symlink_to(pairs[0])
    (tmp_path / "mine.py").write_text(
        read_code_blocks(CHECKOUT / "docs/controllers.md", "python")[0]
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write_video(path, images):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape
        for frame in [*(av.VideoFrame.from_ndarray(pixels, "gray") for pixels in images), None]:
            container.mux(stream.encode(frame))


def write_tracker_inputs(data, working_directory):
    """Write the tracker page's config, a rendered video and a video of a real chessboard."""
    boards = sorted((data / "tags/chessboard").glob("*.JPG"))
    write_video(
        working_directory / "board.mp4",
        [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in boards],
    )
    bodies = parse_bodies(
        yaml.safe_load(read_code_blocks(CHECKOUT / "docs/tracker.md", "yaml")[0])["bodies"]
    )
    setup = TrackerSetup(Camera(640, 480, 600, 600, 320, 240), CameraPose((0, 0, 1.2)), bodies)
    write_setup(setup, working_directory)
    write_video(
        working_directory / "run.mp4",
        [Renderer(setup).render({"load": (0, 0, 0), "robot_1": (0.3, 0, 1)})] * 5,
    )


@pytest.mark.parametrize("name", RUNNABLE_PAGES)
def test_documented_commands_run_in_order(name, data, working_directory, ethobot):
    """Runs shortened commands. Gazebo, hardware, clusters and resuming have separate tests."""
    pytest.importorskip("rclpy")
    if name == "tracker":
        write_tracker_inputs(data, working_directory)
    commands = read_commands(CHECKOUT / "docs" / f"{name}.md")
    runnable = [argv for argv in commands if not UNRUNNABLE_PATTERN.search(" ".join(argv))]
    assert runnable
    for argv in runnable:
        options = SHORTENING_OPTIONS.get(" ".join(argv[:2]), SHORTENING_OPTIONS.get(argv[0], []))
        assert ethobot(*argv, *options).stdout


@pytest.mark.parametrize("name", ["architecture", "cable", "recordings"])
def test_python_examples_run(name, ethobot, tmp_path):
    code = "".join(read_code_blocks(CHECKOUT / "docs" / f"{name}.md", "python"))
    if "runs/my_run" in code:
        pytest.importorskip("rclpy")
        ethobot("run", "towing", "--set=duration=2", "--out=runs/my_run", cwd=tmp_path)
    assert subprocess.check_output([sys.executable, "-P", "-c", code], cwd=tmp_path)


def test_documented_experiment_runs_as_external_package(ethobot, tmp_path):
    pytest.importorskip("rclpy")
    page = CHECKOUT / "docs" / "adding-an-experiment.md"
    (tmp_path / "docking.py").write_text(read_code_blocks(page, "python")[0])
    dist_info = tmp_path / "docking-0.1.0.dist-info"
    dist_info.mkdir()
    (dist_info / "METADATA").write_text("Name: docking\nVersion: 0.1.0\n")
    entry = (
        read_code_blocks(page, "toml")[0].partition("[project.entry-points.")[2].replace('"', "")
    )
    (dist_info / "entry_points.txt").write_text(f"[{entry}")
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": paths}}
    run, *others = (ethobot(*argv, **options).stdout for argv in read_commands(page))
    assert float(re.search(r"stopped ([\d.]+) mm", run)[1]) < 10
    assert "gain=0.2" in "".join(others)
