"""Fixtures for every package's tests."""

import csv
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# `ethobot stop` must reach only the runs that this test process starts.
os.environ["ETHOBOT_RUN_GROUP"] = f"test{os.getpid()}"


def pytest_configure():
    """`colcon test` hides the command line from the packages that it depends on, so source it."""
    prefix = os.environ.get("AMENT_PREFIX_PATH", "").partition(os.pathsep)[0]
    workspace = Path(prefix).parent / "local_setup.bash"
    if prefix and workspace.is_file() and importlib.util.find_spec("ethobot") is None:
        script = ["bash", "-c", 'source "$0" && printf %s "$PYTHONPATH"', workspace]
        os.environ["PYTHONPATH"] = subprocess.check_output(script, text=True)
        sys.path += os.environ["PYTHONPATH"].split(os.pathsep)


@pytest.fixture(scope="session")
def data():
    """The directory of third-party data sets."""
    if not os.environ.get("ETHOBOT_DATA"):
        pytest.skip("ETHOBOT_DATA does not name the directory of real data")
    return Path(os.environ["ETHOBOT_DATA"])


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def ethobot():
    """Return a function that runs the command line in a subprocess and checks its exit status."""

    def run_command(*arguments, status=0, timeout=300, **options):
        command = [sys.executable, "-P", "-m", "ethobot", *map(str, arguments)]
        process = subprocess.run(
            command, capture_output=True, text=True, timeout=timeout, **options
        )
        assert process.returncode == status, process.stdout + process.stderr
        assert "Traceback" not in process.stderr, process.stderr
        return process

    return run_command


@pytest.fixture
def refused(capsys, tmp_path):
    """Return a function that expects exit status 2 and no output files, and returns stderr."""
    from ethobot.cli.main import main

    def run_command(*arguments):
        assert main([*map(str, arguments), "--out", str(tmp_path / "refused")]) == 2
        assert not (tmp_path / "refused").exists()
        return capsys.readouterr().err

    return run_command


@pytest.fixture(scope="session")
def read_rows():
    def read_csv(path):
        with Path(path).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read_csv
