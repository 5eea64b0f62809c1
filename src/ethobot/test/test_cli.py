"""Argument validation, help and generated reference pages of the command line."""

import subprocess
import sys

import pytest

from ethobot.cli.main import COMMANDS, main
from ethobot.registry import list_experiments


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["run", "towng"], "towing"),
        (["run", "towing", "--set", "duraton=3"], "duration"),
        (["run", "towing", "--set", "max_speeds=[0.04,-0.1]"], "max_speeds"),
        (["run", "towing", "--set", f"max_speeds={[0.1] * 65}"], "1 to 64"),
        (["run", "towing", "--set", "controller=missing.py:step"], "missing.py"),
        (["run", "towing", "--config", "missing.yaml"], "missing.yaml"),
        (["study", "towing", "--trials", "0"], "trials"),
        (["study", "towing", "--vary", "controller=paper,best"], "best"),
        (["analyze", "towing", "missing.csv"], "missing.csv"),
        (["train", "towing"], "no model"),
    ],
)
def test_invalid_input_is_reported_and_writes_nothing(refused, arguments, expected_text):
    assert expected_text in refused(*arguments)


def test_earlier_results_are_never_overwritten(tmp_path, capsys):
    (tmp_path / "trials.csv").write_text("mine")
    assert main(["run", "towing", "--out", str(tmp_path)]) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"ethobot {command}" in capsys.readouterr().out


def test_study_runs_without_ros(tmp_path):
    script = "import sys; sys.modules['rclpy'] = None; import ethobot.__main__"
    keys = ["--set=controller=stepping", "--set=duration=5", "--trials=2", "--out", tmp_path]
    subprocess.run([sys.executable, "-c", script, "study", "towing", *keys], check=True)
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize("experiment", list_experiments())
def test_reference_page_matches_keys_command(experiment, checkout, capsys):
    page = checkout / "docs" / "reference" / f"{experiment}.md"
    assert main(["keys", experiment]) == 0
    assert capsys.readouterr().out == page.read_text(encoding="utf-8")
