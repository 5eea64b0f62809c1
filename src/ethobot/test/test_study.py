"""`ethobot study`: factorial designs, failed trials, checkpoints and repeatability."""

import dataclasses
import json
import re
import shutil
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from ethobot.cli.commands import study as study_command
from ethobot.cli.main import main
from ethobot.registry import load_experiment
from ethobot_core.config import to_yaml
from ethobot_core.errors import InputError
from ethobot_core.experiment import Outcome
from ethobot_core.settings import setting
from ethobot_core.study.checkpoint import StudyCheckpoint, open_checkpoint

TOWING = load_experiment("towing")
SMALL_STUDY = "--trials", "4", "--set", "duration=5"
TWO_FACTORS = "--vary", "controller=paper,stepping", "--vary", "max_speeds=[0.04,0.1],[0.05]"
USER_CONTROLLER = "def pull(params, state, observation, dt):\n    return {}\n"


@pytest.fixture(autouse=True)
def disable_plots(monkeypatch):
    """Rendering dominates a small study's time, and other tests cover it."""
    monkeypatch.setattr("ethobot_core.analysis.comparison._MAX_PLOTTED_GROUPS", 0)


@pytest.fixture
def run_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, experiment=TOWING, status=0):
        monkeypatch.setattr(study_command, "load_experiment", lambda _: experiment)
        assert main(["study", experiment.name, *map(str, arguments)]) == status

    return run


def add_trial_callback(callback):
    """Return the towing experiment with `callback(config)` called before each trial."""

    def run_trial(config):
        callback(config)
        return TOWING.compiled_trial(config)

    return dataclasses.replace(TOWING, compiled_trial=run_trial, compiled_batch=None)


def test_factors_are_crossed_on_shared_seeds_and_row_is_repeatable_on_ros(
    run_study, ethobot, tmp_path, read_rows
):
    run_study(*SMALL_STUDY, *TWO_FACTORS, "--seed", 7, "--out", "s")
    rows = read_rows("s/trials.csv")
    assert [row["seed"] for row in rows] == ["7", "8", "9", "10"] * 4
    speeds = np.reshape([float(row["speed_m_s"]) for row in rows], (2, 2, 4))
    anova = json.loads((tmp_path / "s/summary.json").read_text())["anova"]["speed_m_s"]
    assert list(anova) == ["controller", "max_speeds", "controller × max_speeds"]
    assert anova["controller"]["p"] == pytest.approx(stats.ttest_rel(*speeds.mean(axis=1)).pvalue)
    pytest.importorskip("rclpy")
    row = rows[9]
    ethobot("run", "towing", "--config", f"s/{row['config']}", "--seed", row["seed"], "--out", "r")
    (single_row,) = read_rows("r/trials.csv")
    assert single_row["controller"] == "stepping"
    assert float(single_row["speed_m_s"]) == pytest.approx(float(row["speed_m_s"]), rel=1e-6)


@pytest.mark.parametrize(
    "resume_options", [("--resume", "s"), (*SMALL_STUDY, *TWO_FACTORS, "--out", "s")]
)
def test_resumed_study_runs_only_missing_trials(run_study, tmp_path, capsys, resume_options):
    def raise_interrupt(config):
        if config.seed == 2:
            raise KeyboardInterrupt

    run_study(*SMALL_STUDY, *TWO_FACTORS, "--out", "uninterrupted")
    first = *SMALL_STUDY, *TWO_FACTORS, "--threads", 1, "--note", "Monday", "--out", "s"
    run_study(*first, experiment=add_trial_callback(raise_interrupt), status=1)
    assert "--resume s" in capsys.readouterr().err
    run_study(*SMALL_STUDY, "--vary", "controller=paper,printed", "--out", "s", status=2)
    assert "other keys or files" in capsys.readouterr().err
    checkpoint = tmp_path / "s/checkpoint.jsonl"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-20])  # Simulates a kill during a write.
    seeds = []
    run_study(
        *resume_options, experiment=add_trial_callback(lambda config: seeds.append(config.seed))
    )
    assert sorted(seeds) == [1, *[2] * 4, *[3] * 4]
    assert (tmp_path / "s/trials.csv").read_text() == (
        tmp_path / "uninterrupted/trials.csv"
    ).read_text()
    assert json.loads((tmp_path / "s/summary.json").read_text())["note"] == "Monday"
    run_study("--resume", "s", status=2)
    assert "it is finished" in capsys.readouterr().err


def test_failed_trial_is_marked_and_excluded_from_means(run_study, tmp_path, read_rows, capsys):
    run_study(
        *SMALL_STUDY,
        *TWO_FACTORS,
        "--out",
        "s",
        experiment=add_trial_callback(lambda config: 1 / config.seed),
    )
    rows = read_rows("s/trials.csv")
    assert [row["completed"] for row in rows] == ["false", "true", "true", "true"] * 4
    assert "ZeroDivisionError" in rows[0]["error"] and not rows[0]["speed_m_s"]
    assert "4 of 16 trials failed" in capsys.readouterr().err
    summary = json.loads((tmp_path / "s/summary.json").read_text())
    assert (summary["failed"], summary["measures"]["speed_m_s"]["n"]) == (4, 12)
    run_study(
        *SMALL_STUDY, "--out", "none", experiment=add_trial_callback(lambda _: 1 / 0), status=1
    )
    assert {row["completed"] for row in read_rows("none/trials.csv")} == {"false"}


def test_stored_config_repeats_study_after_varied_files_are_deleted(run_study, tmp_path, read_rows):
    for name, speed in (("slow", "0.01"), ("broken", "float('nan')")):
        (tmp_path / "own" / name).mkdir(parents=True)
        (tmp_path / "own" / name / "law.py").write_text(USER_CONTROLLER.format(speed))
    varied = "controller=own/slow/law.py:pull,paper,own/broken/law.py:pull"
    run_study("--trials", 2, "--set", "duration=2", "--vary", varied, "--out", "s")
    shutil.rmtree("own")
    run_study("--config", (tmp_path / "s").rename("moved") / "config.yaml", "--out", "repeated")
    rows = read_rows("repeated/trials.csv")
    assert rows == read_rows("moved/trials.csv")
    assert rows[-1]["controller"] == "broken/law.py:pull" and "not finite" in rows[-1]["error"]


def test_stored_config_repeats_study_after_shipped_models_change(run_study, tmp_path, read_rows):
    maze = load_experiment("maze")
    (tmp_path / "package").mkdir()

    def get_model_copy(config):
        return tmp_path / "package" / maze.training.get_shipped_model(config).name

    for controller in ("paper", "stochastic"):
        config = maze.config_type(controller=controller)
        shutil.copy(maze.training.get_shipped_model(config), get_model_copy(config))
    experiment = dataclasses.replace(
        maze, training=dataclasses.replace(maze.training, get_shipped_model=get_model_copy)
    )
    varied = "--vary", "controller=paper,stochastic"
    run_study("--trials", 2, "--set", "duration=20", *varied, "--out", "s", experiment=experiment)
    for model in (tmp_path / "package").iterdir():
        assert (tmp_path / "s/inputs/shipped" / model.name).read_text() == model.read_text()
        model.write_text("{}")
    run_study("--config", "s/config.yaml", "--out", "repeated", experiment=experiment)
    assert read_rows("repeated/trials.csv") == read_rows("s/trials.csv")
    assert "model: ../inputs/shipped/" in (tmp_path / "repeated/conditions/2.yaml").read_text()


class Trace(NamedTuple):
    values: np.ndarray
    notes: dict


def test_checkpoint_restores_traces_exactly_without_class_paths(tmp_path):
    values = np.array([[0.1, np.nan], [-0.0, 1e-320]])[:, ::-1]
    trace = Trace(values, {(1, "a"): [np.int32(3), None, float("inf")]})
    checkpoint = StudyCheckpoint(tmp_path, {})
    checkpoint.append_outcomes(0, {5: Outcome({"completed": True}, trace), 6: Outcome({}, print)})
    ((key, (row, restored)),) = StudyCheckpoint(tmp_path, {}).read_outcomes().items()
    assert (key, row, restored.notes) == ((0, 5), {"completed": True}, trace.notes)
    assert restored[0].shape == (2, 2) and restored[0].tobytes() == values.tobytes()
    assert "Trace" not in checkpoint.path.read_text()


def test_checkpoint_appends_after_truncated_line(tmp_path):
    StudyCheckpoint(tmp_path, {"rig": "rig.yaml"}).append([{"seed": 0}, {"seed": 1}], sync=True)
    checkpoint = StudyCheckpoint(tmp_path, {"rig": "other.yaml"})
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-3])
    checkpoint.append([{"seed": np.int64(2)}])
    assert checkpoint.header["rig"] == "rig.yaml"
    assert list(checkpoint.read_entries()) == [{"seed": 0}, {"seed": 2}]
    with pytest.raises(InputError, match="expected a study checkpoint"):
        StudyCheckpoint(tmp_path, {"study": "digest"})


def test_checkpoint_accepts_new_config_key_only_at_its_default(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class ExtendedConfig(TOWING.config_type):
        new_key: float = setting(1.0, "A key that a later version adds")

    (tmp_path / "config.yaml").write_text(to_yaml(TOWING.config_type()))
    open_checkpoint(tmp_path, [TOWING.config_type()], "Monday").append([])
    assert open_checkpoint(tmp_path, [ExtendedConfig()]).header["note"] == "Monday"
    for config in (ExtendedConfig(new_key=2.0), ExtendedConfig(duration=3.0)):
        with pytest.raises(InputError, match="other keys or files"):
            open_checkpoint(tmp_path, [config])


def test_checkpoint_of_incompatible_version_is_rejected(tmp_path):
    (tmp_path / "config.yaml").write_text("seed: 0")
    StudyCheckpoint(tmp_path, {"ethobot": "0.0.1", "study": "", "note": ""}).append([])
    with pytest.raises(InputError, match=r"written by ethobot 0\.0\.1"):
        open_checkpoint(tmp_path, [TOWING.config_type()])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--vary", "seed=1,2"], "neither `seed`"),
        (["--vary", "duration"], "KEY=A,B"),
        (["--vary", "duration=1,-1"], "`-1` is not valid"),
        (["--vary", "controller=paper,nope"], "`nope` is not valid"),
        (["--vary", "controller=paper,gone.py:f"], "gone.py: no such file"),
        (["--vary", "robot_controllers.5=balance,paper"], "`5` is not a robot"),
        (["--vary", "backend=fast,hardware"], "a separate study"),
        (["--trials", "60000", "--vary", "duration=1,2"], "over the limit"),
        (["--seed", str(2**32 - 1)], "seed"),
        (["--threads", "0"], "--threads"),
        (["--scheduler", "nowhere"], "tcp://HOST:8786"),
    ],
)
def test_invalid_design_is_rejected_and_writes_nothing(refused, arguments, cause):
    assert cause in refused("study", "towing", *arguments)


def test_output_directory_keeps_modules_imported_by_controller(ethobot, tmp_path):
    lab = tmp_path / "lab"
    for version, speed in (("v1", 0.02), ("v2", 0.03)):
        for name, code in {
            "mine.py": "import numpy\nfrom laws.steady import pull",
            "laws/__init__.py": "",
            "laws/steady.py": "from values.gains import SPEED\npull = lambda *_: SPEED",
            "values/gains.py": f"SPEED = {speed}",
            "unrelated.py": "",
        }.items():
            (lab / version / name).parent.mkdir(parents=True, exist_ok=True)
            (lab / version / name).write_text(code)
    keys = "--vary=controller=v1/mine.py:pull,v2/mine.py:pull", "--set=duration=3", "--trials=2"
    first = ethobot("study", "towing", *keys, "--out=../first", cwd=lab).stdout
    lab.rename(tmp_path / "gone")
    repeated = ethobot("study", "towing", "--config=first", cwd=tmp_path).stdout
    speeds = [re.findall(r"([\d.]+) ±", output) for output in (first, repeated)]
    assert speeds[0] == speeds[1] and len(set(speeds[0])) == 2
    assert not list(tmp_path.glob("first/**/unrelated.py"))
