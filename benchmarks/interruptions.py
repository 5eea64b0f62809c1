"""Interrupt each command that writes at random moments, and check that finished files are kept.

The moments are uniform between the creation of the output directory and the normal exit. A case
fails if a file that existed at that moment is gone, a file is truncated, the command prints a
traceback, or it hangs. A closed pipe must also leave every file of an undisturbed run.

The full disk is the file system of `--small-disk`, which this script fills, such as one made with
`mount -t tmpfs -o size=400m tmpfs DIR`. Without that option, it is a file size limit of 0.
"""

import argparse
import contextlib
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from commands import DATA_DIRECTORY, ETHOBOT, copy_files, write_video

from gfs_cable.model import SHIPPED_MODEL
from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.config import Body, TrackerSetup, write_setup
from tag_tracker.emulation.renderer import Renderer

FAULTS = ("SIGINT", "SIGTERM", "closed pipe", "full disk")
EXIT_TIMEOUT_S = 120
SETUP_NAMES = {"config.yaml", "summary.json", "inputs", "conditions"}
ENDINGS = {".csv": b"\n", ".svg": b"</svg>\n", ".pdf": b"%%EOF\n", ".html": b"</html>"}


def prepare_commands():
    """Write the inputs to the working directory, and return each command's arguments by name."""
    poses = {0: (-0.9, -0.5), 1: (0.9, -0.5), 2: (0.9, 0.5), 3: (-0.9, 0.5)}
    bodies = tuple(Body(f"tag_{tag_id}", tag_id, 0.09, 0.0) for tag_id in poses)
    setup = TrackerSetup(Camera(1280, 720, 1000, 1000, 640, 360), CameraPose((0, 0, 2)), bodies)
    tracker_file = write_setup(setup, Path())
    by_name = {f"tag_{tag_id}": (x, y, 0) for tag_id, (x, y) in poses.items()}
    video = write_video(Renderer(setup), 40, lambda _: by_name)
    tags = " ".join(f"--tag={tag_id}={x},{y}" for tag_id, (x, y) in poses.items())
    boards = copy_files((DATA_DIRECTORY / "tags/chessboard").glob("*.JPG"), 8)
    rats = copy_files((DATA_DIRECTORY / "rats/rat_pairs").glob("*.csv"), 4)
    run = "run towing --set=duration=5"
    subprocess.run([*ETHOBOT, *run.split(), "--out=recorded"], check=True, capture_output=True)
    return {
        "run": run,
        "study": "study towing --vary=controller=paper,balance --trials=50",
        "train-cable": "train cable --set=duration=2 --set=training.population=8 "
        "--set=training.generations=3 --set=training.scenarios=2",
        "train-rats": f"train rats --data={rats} --set=imitation.rounds=0 --set=duration=5",
        "analyze": "analyze towing recorded",
        "replay": "replay recorded",
        "export-bag": "export recorded",
        "export-model": f"export {SHIPPED_MODEL}",
        "track": f"track {video} --video --config={tracker_file}",
        "calibrate-camera": f"calibrate camera {boards}",
        "calibrate-arena": f"calibrate arena {video} --camera=camera.yaml {tags}",
        "tags": "tags --ids=0-40",
    }


def list_results(directory):
    """Return the finished files, other than a command's set-up and tables without rows."""
    results = set()
    for parent, _, names in os.walk(directory):
        for file in (Path(parent, name) for name in names):
            parts = file.relative_to(directory).parts
            if parts[0] in SETUP_NAMES or any(part.startswith(".") for part in parts):
                continue
            with contextlib.suppress(FileNotFoundError), file.open("rb") as stream:
                if file.suffix == ".csv":
                    stream.readline()
                if stream.read(1) and not file.name.endswith((".part", ".tmp")):
                    results.add(Path(*parts))
    return results


def is_truncated(file):
    if file.suffix == ".json":
        try:
            json.loads(file.read_bytes())
        except ValueError:
            return True
    return not file.read_bytes().rstrip().endswith(ENDINGS.get(file.suffix, b"").rstrip())


def apply_fault(fault, process, filler_path):
    if fault == "closed pipe":
        process.stdout.close()
    elif fault == "full disk" and filler_path:
        with filler_path.open("wb") as filler:
            while free_bytes := shutil.disk_usage(filler_path.parent).free:
                with contextlib.suppress(OSError):
                    os.posix_fallocate(filler.fileno(), filler.seek(0, os.SEEK_END), free_bytes)
    elif fault == "full disk":
        for member in (process, *process.children(recursive=True)):
            member.rlimit(resource.RLIMIT_FSIZE, (0, 0))
    elif fault:
        process.send_signal(signal.Signals[fault])


def run_case(command, directory, fault=None, delay_s=0.0, filler_path=None):
    """Return the time from the directory's creation to the exit, and a list of problems."""
    shutil.rmtree(directory, ignore_errors=True)
    process = psutil.Popen(
        [*ETHOBOT, *command.split(), f"--out={directory}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not directory.exists() and process.poll() is None:
        time.sleep(0.001)
    start_time = time.monotonic()
    time.sleep(delay_s)
    finished_files = list_results(directory)
    with contextlib.suppress(psutil.NoSuchProcess):
        apply_fault(fault, process, filler_path)
    problems = []
    try:
        process.wait(EXIT_TIMEOUT_S)
    except psutil.TimeoutExpired:
        process.kill()
        problems.append("hung")
    duration_s = time.monotonic() - start_time
    output = b"" if process.stdout.closed else process.stdout.read()
    if b"Traceback" in output or b"Fatal" in output:
        problems.append(output.decode()[-1500:])
    if (directory / "report.html").exists():
        finished_files -= {Path("checkpoint.json"), Path("checkpoint.jsonl")}
    problems += [f"lost {file}" for file in finished_files - list_results(directory)]
    problems += [f"cut {f}" for f in list_results(directory) if is_truncated(directory / f)]
    if filler_path:
        filler_path.unlink(missing_ok=True)
    return duration_s, problems


def measure_command(name, command, count, small_disk):
    directory = (small_disk or Path()) / "out"
    filler_path = small_disk and small_disk / "filler"
    run_case(command, directory)  # Compiles the kernels.
    duration_s, problems = run_case(command, directory)
    expected_files = list_results(directory)
    assert expected_files and not problems, (name, problems)
    rng, cells = random.Random(name), []
    for fault in FAULTS:
        failure_count = 0
        for delay_s in [rng.uniform(0, duration_s) for _ in range(count)]:
            _, problems = run_case(command, directory, fault, delay_s, filler_path)
            if fault == "closed pipe":
                problems += [f"no {file}" for file in expected_files - list_results(directory)]
            if problems:
                failure_count += 1
                print(f"{name}, {fault} at {delay_s:.2f} s:", *problems, file=sys.stderr)
        cells.append(f"{count - failure_count} of {count}")
    shutil.rmtree(directory, ignore_errors=True)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the commands to run; by default, all")
    parser.add_argument("--count", type=int, default=20, help="moments per command and fault")
    parser.add_argument("--small-disk", type=lambda text: Path(text).absolute(), metavar="DIR")
    arguments = parser.parse_args()
    if arguments.small_disk and shutil.disk_usage(arguments.small_disk).total > 1e9:
        parser.error("--small-disk: expected a file system of at most 1 GB, because it is filled")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        commands = prepare_commands()
        print(f"| Command | {' | '.join(FAULTS)} |\n|---|{'---|' * len(FAULTS)}", flush=True)
        for name in arguments.names or commands:
            measure_command(name, commands[name], arguments.count, arguments.small_disk)


if __name__ == "__main__":
    main()
