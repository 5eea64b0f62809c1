"""Measure wall time and peak memory of each command, the Python API and the launch files.

Each runs on a minimal input, a typical input and ten times the typical input. The report's time,
in parentheses, runs from `trials.csv` to the command's exit. Arguments select groups to run.
"""

import contextlib
import functools
import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import psutil

from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.config import Body, TrackerSetup, write_setup
from tag_tracker.emulation.renderer import Renderer

DATA_DIRECTORY = Path(os.environ["ETHOBOT_DATA"])
ETHOBOT = [sys.executable, "-P", "-m", "ethobot"]
SEED = "--seed=4711"
DURATIONS_S = {"towing": 100, "cable": 20, "maze": 300, "rats": 120}
STUDY_TRIALS = {"towing": 100, "cable": 100, "maze": 100, "rats": 10}
API_SCRIPT = """
import sys
from ethobot.registry import load_experiment
experiment = load_experiment(sys.argv[1])
config = experiment.config({"duration": sys.argv[2], "seed": 4711})
experiment.score(experiment.simulate(config))
"""
_path_counter = itertools.count()


def make_unique_path(prefix):
    return Path(f"{prefix}_{next(_path_counter)}")


def measure_command(command, output_directory=None):
    """Return time and peak memory as text. Memory is the process tree's PSS, or the root's RSS."""
    start_time, peak_bytes = time.time(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    for poll_index in itertools.count():
        if process.poll() is not None:
            break
        with contextlib.suppress(psutil.Error):
            peak_bytes = max(peak_bytes, process.memory_info().rss)
            if poll_index % 25 == 24 and (children := process.children(recursive=True)):
                tree_bytes = sum(member.memory_full_info().pss for member in [process, *children])
                peak_bytes = max(peak_bytes, tree_bytes)
        time.sleep(0.01)
    end_time = time.time()
    assert process.returncode == 0, command
    table = output_directory and output_directory / "trials.csv"
    report_time = f" ({end_time - table.stat().st_mtime:.1f})" if table and table.exists() else ""
    seconds = end_time - start_time
    return f"{seconds:.{2 if seconds < 0.5 else 1}f} s{report_time}, {peak_bytes / 1e6:.0f} MB"


def measure_cli(*arguments, output_directory=None):
    output_directory = output_directory or make_unique_path("out")
    return measure_command([*ETHOBOT, *arguments, f"--out={output_directory}"], output_directory)


def print_row(label, measure, *inputs):
    """Print `measure(input)` in each column, after a discarded call that compiles the kernels."""
    measure(next(value for value in inputs if value is not None))
    cells = ["" if value is None else measure(value) for value in inputs]
    print(f"| {label} | {' | '.join(cells + [''] * (3 - len(cells)))} |", flush=True)


def copy_files(files, count):
    """Return a new directory with `count` files, copied cyclically from `files`."""
    directory = make_unique_path("files")
    directory.mkdir()
    for index, file in zip(range(count), itertools.cycle(sorted(files))):
        shutil.copyfile(file, directory / f"{index}_{file.name}")
    return directory


def measure_experiment(name):
    durations = 2, DURATIONS_S[name], 10 * DURATIONS_S[name]
    recordings = {}

    def measure_run(duration):
        recordings[duration] = make_unique_path("out")
        arguments = "run", name, SEED, f"--set=duration={duration}"
        return measure_cli(*arguments, output_directory=recordings[duration])

    def measure_study(trial_count):
        options = "--set=study.design=custom", f"--trials={trial_count}"
        return measure_cli("study", name, SEED, *options)

    print_row(f"`run {name}`", measure_run, *durations)
    bag_commands = [["analyze", name]]
    if name == "towing":
        bag_commands += [["replay"], ["export"]]
    for command in bag_commands:
        label = f"`{' '.join(command)}`, that bag"
        print_row(label, functools.partial(measure_cli, *command), *recordings.values())
    print_row(f"`study {name}`", measure_study, 2, STUDY_TRIALS[name], 10 * STUDY_TRIALS[name])
    label = f"`study {name}`, the paper's"
    print_row(label, functools.partial(measure_cli, "study", name), None, SEED)
    commands = [[sys.executable, "-P", "-c", API_SCRIPT, name, duration] for duration in durations]
    print_row(f"Python: simulate and score `{name}`", measure_command, *commands)


def measure_team_sizes():
    def measure_towing(robot_count):
        speeds = [0.045 + 0.07 * (index % 7) / 7 for index in range(robot_count)]
        return measure_cli("run", "towing", SEED, f"--set=max_speeds={speeds}", "--set=duration=20")

    def measure_cable(robot_count):
        return measure_cli("run", "cable", SEED, f"--set=robots={robot_count}", "--set=duration=4")

    print_row("`run towing` for 20 s, by team size", measure_towing, 1, 4, 40)
    print_row("`run cable` for 4 s, by team size", measure_cable, 3, 5, 50)


def measure_lab_files():
    maze = DATA_DIRECTORY / "maze/rats_ethovision"
    datasets = {
        "towing": (list((DATA_DIRECTORY / "towing/OHCData").rglob("*.csv")), 50, []),
        "maze": (list(maze.glob("*.xlsx")), 4, [f"--arena={maze}/arena.yaml"]),
        "rats": (list((DATA_DIRECTORY / "rats/rat_pairs").glob("*.csv")), 20, ["--set=fps=30"]),
    }
    minimal_training = {"maze": "--set=evolution.generations=1", "rats": "--set=imitation.rounds=0"}
    for name, (files, typical_count, options) in datasets.items():
        directories = [copy_files(files, count) for count in (1, typical_count, 10 * typical_count)]
        commands = [["analyze", name, directory, *options] for directory in directories]
        label = f"`analyze {name}`, a lab's files"
        print_row(label, lambda command: measure_cli(*command), *commands)
        if name in minimal_training:
            commands = [["train", name, SEED, f"--data={path}", *options] for path in directories]
            commands[0].append(minimal_training[name])
            print_row(f"`train {name}`", lambda command: measure_cli(*command), *commands)


def measure_training():
    def measure_cable(options):
        output_directory = make_unique_path("cable")
        return measure_cli("train", "cable", SEED, *options, output_directory=output_directory)

    option_sets = ["--set=training.generations=1"], [], ["--set=training.population=240"]
    print_row("`train cable`", measure_cable, *option_sets)
    model = min(Path().glob("cable_*"))
    print_row("`export`, a model", functools.partial(measure_cli, "export"), None, model)


def write_video(renderer, frame_count, get_poses):
    path = f"{make_unique_path('video')}.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = 1280, 720
        for index in range(frame_count):
            frame = av.VideoFrame.from_ndarray(renderer.render(get_poses(index / 30)), "gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def measure_tracker():
    references = {0: (-0.9, -0.5), 1: (0.9, -0.5), 2: (0.9, 0.5), 3: (-0.9, 0.5)}
    bodies = tuple(Body(f"tag_{tag_id}", tag_id, 0.09, 0.0) for tag_id in range(9))
    camera = Camera(1280, 720, 1000, 1000, 640, 360, (-0.1, 0.02, 0, 0, 0))
    setup = TrackerSetup(camera, CameraPose((0, 0, 2)), bodies)
    config, renderer = write_setup(setup, Path()), Renderer(setup, noise=1)

    def get_poses(time):
        """Return four static reference tags, and five tags on an ellipse."""
        poses = {f"tag_{tag_id}": (x, y, 0) for tag_id, (x, y) in references.items()}
        for tag_id in range(4, 9):
            angle = 0.7 * time + 1.25 * tag_id
            poses[f"tag_{tag_id}"] = (0.6 * math.cos(angle), 0.4 * math.sin(angle), angle)
        return poses

    videos = [write_video(renderer, frame_count, get_poses) for frame_count in (3, 600, 6000)]
    measure_track = functools.partial(measure_cli, "track", f"--config={config}")
    print_row("`track`, 720p video", measure_track, *videos)
    options = ["--camera=camera.yaml"]
    options += [f"--tag={tag_id}={x},{y}" for tag_id, (x, y) in references.items()]
    measure_arena = functools.partial(measure_cli, "calibrate", "arena", *options)
    print_row("`calibrate arena`", measure_arena, *videos)
    boards = list((DATA_DIRECTORY / "tags/chessboard").glob("*.JPG"))
    directories = [copy_files(boards, count) for count in (8, 17, 170)]
    measure_camera = functools.partial(measure_cli, "calibrate", "camera")
    print_row("`calibrate camera`", measure_camera, *directories)
    print_row("`tags`", lambda count: measure_cli("tags", f"--ids=0-{count - 1}"), 1, 12, 120)


def measure_small_commands():
    for arguments in (["--help"], ["keys", "rats"], ["doctor"]):
        print_row(f"`{' '.join(arguments)}`", measure_command, None, [*ETHOBOT, *arguments])


def measure_launch_files():
    def measure_launch(launch_file, duration):
        directory = make_unique_path("out")
        arguments = [f"duration:={duration}", "seed:=4711", f"out:={directory}"]
        return measure_command(["ros2", "launch", "ethobot", launch_file, *arguments], directory)

    if not shutil.which("ros2"):
        print("launch files skipped: `ros2` is not on PATH")
        return
    for name, duration in DURATIONS_S.items():
        measure = functools.partial(measure_launch, f"{name}.launch.py")
        print_row(f"`ros2 launch ethobot {name}.launch.py`", measure, 2, duration, 10 * duration)


GROUPS = {
    **{name: functools.partial(measure_experiment, name) for name in DURATIONS_S},
    "teams": measure_team_sizes,
    "files": measure_lab_files,
    "training": measure_training,
    "tracker": measure_tracker,
    "small": measure_small_commands,
    "launch": measure_launch_files,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        print("| Command | Minimal | Typical | Ten times |\n|---|---|---|---|")
        for group in sys.argv[1:] or GROUPS:
            GROUPS[group]()
