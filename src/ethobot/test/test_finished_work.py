"""Finished work survives an interrupt, a closed pipe, a full disk and a corrupt checkpoint."""

import dataclasses
import errno
import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from ethobot.cli.commands import study as study_command
from ethobot.cli.main import main
from ethobot.registry import load_experiment
from ethobot_core.errors import InputError
from ethobot_core.io.files import replace_atomically
from ethobot_core.output_directory import create_output_directory, lock_output_directory

TOWING = load_experiment("towing")
STUDY = ["study", "towing", "--trials=4", "--set=duration=2", "--vary=controller=paper,stepping"]
TRAINING = ["train", "cable", "--set=duration=1", "--set=training.population=4"]
TRAINING += ["--set=training.generations=1", "--set=training.scenarios=1"]
TRAINING += ["--set=anchors=[[0.5,0],[-0.3,0.4],[-0.3,-0.4]]"]


@pytest.fixture(autouse=True)
def work_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ethobot_core.analysis.comparison._MAX_PLOTTED_GROUPS", 0)


def make_raising_function(error):
    def raise_error(*_):
        raise error

    return raise_error


def list_names(directory):
    return sorted(entry.name for entry in Path(directory).iterdir())


@pytest.fixture
def checkpoint(monkeypatch):
    """The checkpoint of `STUDY`, interrupted after two seeds."""

    def run_trial(config):
        if config.seed == 2:
            raise KeyboardInterrupt
        return TOWING.compiled_trial(config)

    experiment = dataclasses.replace(TOWING, compiled_trial=run_trial)
    with monkeypatch.context() as patch:
        patch.setattr(study_command, "load_experiment", lambda _: experiment)
        assert main([*STUDY, "--threads=1", "--out=s"]) == 1
    return Path("s/checkpoint.jsonl")


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_model_is_kept_if_report_fails(monkeypatch, capsys, error):
    monkeypatch.setattr("ethobot_core.report.html.save_figures", make_raising_function(error))
    monkeypatch.setattr("ethobot_core.evolution.checkpoint.Checkpoint.save", lambda *_: None)
    assert main([*TRAINING, "--out=t"]) == 1
    assert {"model.json", "trials.csv", "summary.json"} <= {*list_names("t")}
    assert "kept in t" in capsys.readouterr().err


def test_full_disk_during_animation_names_file_and_leaves_none():
    with pytest.raises(OSError) as error, replace_atomically(Path("trial.mp4")) as path:
        path.write_bytes(b"partial")
        av.error.err_check(-errno.ENOSPC)  # Its exceptions have read-only attributes.
    assert (error.value.errno, error.value.filename) == (errno.ENOSPC, "trial.mp4")
    assert not list_names(".")


def test_failure_keeps_complete_rows_and_removes_partial_files():
    with pytest.raises(OSError), create_output_directory(Path("out"), "") as output:
        (output.path / "detections.csv").write_text("frame,x\n0,1.25\n1,1.")
        (output.path / ".partial_report.html").write_text("<html>")
        raise OSError
    assert list_names("out") == ["config.yaml", "detections.csv"]
    assert Path("out/detections.csv").read_text() == "frame,x\n0,1.25\n"


def test_failure_before_any_result_leaves_no_directory():
    with pytest.raises(KeyboardInterrupt), create_output_directory(Path("out"), "") as output:
        output.write_config(TOWING.config({}))
        (output.path / "detections.csv").write_text("frame,x\n")
        with output.stage_files() as directory:
            (directory / "pose.csv").write_text("time\n0\n")
            raise KeyboardInterrupt
    assert not Path("out").exists()


def test_closed_pipe_does_not_end_command():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    for arguments in (["keys", "towing"], ["tags", "--ids=0", "--out=tags"]):
        command = [sys.executable, "-m", "ethobot", *arguments]
        subprocess.run(command, stdout=write_descriptor, stderr=write_descriptor, check=True)
    os.close(write_descriptor)
    assert list_names("tags") == ["tags.pdf"]


def test_full_disk_keeps_detections_of_video(ethobot, read_rows):
    from PIL import Image

    frame = Image.open(Path(__file__).with_name("format_1") / "tracker/frame.png").convert("L")
    Path("frames").mkdir()
    for index in range(3):
        noise = np.random.default_rng(index).integers(0, 20, frame.size[::-1], np.uint8)
        Image.fromarray(np.asarray(frame) // 2 + noise).save(f"frames/{index}.bmp")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    ethobot("track", "frames", "--out=reference")
    ethobot("track", "frames", "--video", "--out=out", status=1, preexec_fn=limit_file_size)
    assert read_rows("out/detections.csv") == read_rows("reference/detections.csv") != []


@pytest.mark.parametrize("arguments", [["study", "towing", "--resume=s"], [*STUDY, "--out=s"]])
def test_study_killed_before_first_trial_runs_again(checkpoint, read_rows, arguments):
    checkpoint.unlink()
    Path("s/conditions/2.yaml").unlink()
    with lock_output_directory(Path("s")):
        assert main(arguments) == 2
    assert main(arguments) == 0
    assert len(read_rows("s/trials.csv")) == 8
    assert list_names("s/conditions") == ["1.yaml", "2.yaml"]


@pytest.mark.parametrize("arguments", [["train", "cable", "--resume=t"], [*TRAINING, "--out=t"]])
def test_training_killed_before_first_checkpoint_runs_again(monkeypatch, arguments):
    monkeypatch.setattr("ethobot_core.report.html.write_report", lambda path, *_: path)
    with monkeypatch.context() as patch:
        patch.setattr("gfs_cable.training.train.evolve", make_raising_function(InputError()))
        patch.setattr("ethobot_core.output_directory._clean_up_after_failure", lambda *_, **__: 0)
        assert main([*TRAINING, "--out=t"]) == 2
    assert main(arguments) == 0
    assert json.loads(Path("t/model.json").read_text())["training"]["population"] == 4


def test_directory_with_users_config_is_not_reused():
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("seed: 3")
    assert main([*STUDY, "--out=mine"]) == 2
    assert Path("mine/config.yaml").read_text() == "seed: 3"


def test_corrupt_checkpoint_gives_message_and_never_wrong_row(checkpoint, capsys, monkeypatch):
    monkeypatch.setattr("ethobot_core.report.html.write_report", lambda path, *_: path)
    assert main([*STUDY, "--out=reference"]) == 0
    original, rng = checkpoint.read_bytes(), np.random.default_rng(0)
    entries_start = original.index(b"\n", 1)
    for position in [*rng.integers(entries_start, len(original), 20), 3, entries_start - 1]:
        shutil.rmtree("copy", ignore_errors=True)
        shutil.copytree("s", "copy")
        data = bytearray(original)
        data[position] ^= 1
        Path("copy/checkpoint.jsonl").write_bytes(data)
        capsys.readouterr()
        status = main(["study", "towing", "--resume=copy"])
        assert "corrupt" in capsys.readouterr().err
        assert status == (0 if position > entries_start else 2)
        if not status:
            assert Path("copy/trials.csv").read_text() == Path("reference/trials.csv").read_text()


def test_finished_trials_of_another_version_are_analyzed(checkpoint, capsys, read_rows):
    header, *entries = checkpoint.read_text().strip().splitlines()
    header = json.dumps(json.loads(header) | {"ethobot": "0.0.1"})
    checkpoint.write_text("\n".join([header, *entries]))
    assert main(["study", "towing", "--resume=s"]) == 2
    assert "ethobot analyze" in capsys.readouterr().err
    assert main(["analyze", "towing", "s", "--out=a"]) == 0
    assert "unfinished; 4 trials have run" in capsys.readouterr().err
    rows = read_rows("a/trials.csv")
    assert [row["condition"] for row in rows[::2]] == ["controller=paper", "controller=stepping"]
    assert {float(row["speed_m_s"]) for row in rows} == {
        json.loads(entry)[2]["speed_m_s"] for entry in entries
    }
