import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ethobot.cli.main import main
from ethobot.workflows import tuning
from ethobot_core.output_directory import TRAINING_CHECKPOINT_FILE, lock_output_directory
from ethobot_core.study.tuning import search_parameters
from ethobot_core.study.tuning_problem import Objective, Parameter, Requirement, Score

STEPPING = ["tune", "towing", "--set=controller=stepping", "--set=duration=12", "--trials=2"]
SEARCH = ["--param=stepping.duty=0.1:1", "--maximize=speed_m_s", "--generations=4"]
CELLS = st.lists(st.none() | st.floats(-1e6, 1e6), min_size=3, max_size=3)


def test_search_finds_a_constrained_minimum_with_an_integer_key():
    parameters = [Parameter("x", -2, 2, False, 0), Parameter("n", 1, 9, True, 1)]
    objective = Objective("cost", False, (Requirement("x", 1.0, is_minimum=False),))

    def score_candidates(candidates):
        rows = [{**c, "cost": (c["x"] - 1.5) ** 2 + (c["n"] - 6) ** 2} for c in candidates]
        return [objective.score_rows([row | {"completed": True}]) for row in rows]

    search = search_parameters(parameters, score_candidates, seed=0)
    candidates = [
        item for _, generation in zip(range(60), search, strict=False) for item in generation
    ]
    best = min(candidates, key=lambda candidate: candidate.score).values
    assert best == {"x": pytest.approx(0.995, abs=0.005), "n": 6}


@given(CELLS, CELLS, st.booleans())
def test_failed_trial_never_scores_better_than_a_completed_one(first, second, is_maximized):
    objective = Objective("a", is_maximized, (Requirement("a", 0.0, is_minimum=True),))
    completed = [{"a": value, "completed": True} for value in first]
    with_failure = [{"a": value, "completed": index > 0} for index, value in enumerate(second)]
    assert objective.score_rows(completed) < objective.score_rows(with_failure)
    assert objective.score_rows(with_failure[:1]) == Score(1, 0, 0.0, 0.0)


def test_interrupted_search_resumes_to_the_same_tuned_config(tmp_path, monkeypatch, read_rows):
    assert main([*STEPPING, *SEARCH, f"--out={tmp_path / 'whole'}"]) == 0
    tuned = yaml.safe_load((tmp_path / "whole/tuned.yaml").read_text())
    assert tuned["controller"] == "stepping"
    assert tuned["stepping"]["duty"] > 0.7
    assert json.loads((tmp_path / "whole/summary.json").read_text())["is_better"]
    assert min(int(row["seed"]) for row in read_rows(tmp_path / "whole/trials.csv")) == 2
    write_checkpoint = tuning._write_checkpoint

    def write_and_interrupt(path, options, history):
        write_checkpoint(path, options, history)
        if len(history) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(tuning, "_write_checkpoint", write_and_interrupt)
        assert main([*STEPPING, *SEARCH, f"--out={tmp_path / 'resumed'}"]) != 0
    assert main(["tune", "towing", f"--resume={tmp_path / 'resumed'}"]) == 0
    for name in ("tuned.yaml", "trials.csv"):
        assert (tmp_path / "resumed" / name).read_text() == (tmp_path / "whole" / name).read_text()


def test_edit_of_the_controller_stops_the_search(tmp_path, monkeypatch, capsys, read_rows):
    file, output_directory = tmp_path / "mine.py", tmp_path / "out"
    source = "PARAMS = {'cruise': 0.02}\ndef step(params, state, observation, dt): return "
    file.write_text(source + "params.cruise")
    score_generation = tuning._score_generation

    def edit_and_score(*arguments):
        file.write_text(source + "-params.cruise")
        return score_generation(*arguments)

    keys = [f"--set=controller={file}:step", "--set=duration=12", f"--out={output_directory}"]
    search = ["--param=params.cruise=0:0.04", "--maximize=speed_m_s", "--generations=1"]
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "_score_generation", edit_and_score)
        assert main(["tune", "towing", "--trials=1", "--threads=1", *keys, *search]) == 1
    assert "changed during the trials" in capsys.readouterr().err
    assert main(["tune", "towing", "--threads=1", f"--resume={output_directory}"]) == 0
    assert all(float(row["speed_m_s"]) > 0 for row in read_rows(output_directory / "trials.csv"))


def test_resume_refuses_a_running_search_and_an_unstarted_study(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("controller: stepping\n")
    (tmp_path / "conditions").mkdir()
    command = ["tune", "towing", f"--resume={tmp_path}"]
    assert main(command) == 2
    assert "not a valid checkpoint of `ethobot tune`" in capsys.readouterr().err
    options = tuning.TuningOptions(["stepping.duty=0.1:1"], "speed_m_s")
    tuning._write_checkpoint(tmp_path / TRAINING_CHECKPOINT_FILE, options, [])
    with lock_output_directory(tmp_path):
        assert main(command) == 2
    assert "still running" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--param=stepping.duty=0.5:0.5", "--minimize=speed_m_s"], "the range is empty"),
        (["--param=stepping.duty=0.1:2", "--minimize=speed_m_s"], "stepping.duty: `2`"),
        (["--param=stepping.duty=0.1", "--minimize=speed_m_s"], "expected KEY=LOW:HIGH"),
        (["--param=max_speeds=0.1:0.2", "--minimize=speed_m_s"], "`max_speeds` is not a number"),
        (["--param=params.gain=0:1", "--minimize=speed_m_s"], "no such entry in PARAMS"),
        (["--param=stepping.duty=0.1:1", "--minimize=sped"], "unknown column `sped`"),
        ([*SEARCH, "--require=speed_m_s=3"], "--require speed_m_s=3"),
        ([*SEARCH, "--require=turn<=3"], "unknown column `turn`"),
        (SEARCH[:1], "either --minimize"),
    ],
)
def test_invalid_search_is_rejected_by_name(refused, arguments, message):
    assert message in refused(*STEPPING, *arguments)
