"""The HTML report and the parallel rendering of its figures."""

import functools
import os

import pytest

from ethobot_core.findings import Findings, Plot, Section
from ethobot_core.report.html import write_report
from ethobot_core.report.parallel import run_in_parallel


def test_every_job_runs_exactly_once(tmp_path):
    paths = [tmp_path / str(number) for number in range(50)]
    run_in_parallel([functools.partial(path.touch, exist_ok=False) for path in paths])
    assert sorted(tmp_path.iterdir()) == sorted(paths)


def test_job_is_repeated_if_its_worker_dies(tmp_path):
    parent_pid = os.getpid()

    def create_file(number):
        if os.getpid() != parent_pid:
            os._exit(1)
        (tmp_path / str(number)).touch(exist_ok=False)

    run_in_parallel([functools.partial(create_file, number) for number in range(2000)])
    assert len(list(tmp_path.iterdir())) == 2000


def test_job_exception_propagates_to_caller():
    with pytest.raises(ZeroDivisionError):
        run_in_parallel([*[lambda: None] * 20, lambda: 1 / 0])


def test_backticks_become_code_and_html_is_escaped(tmp_path):
    (tmp_path / "config.yaml").touch()
    plot = Plot("line", "<i>", lambda figure: figure.subplots().plot([1, 2]), {"y": [1, 2]})
    findings = Findings("", [Section("", ["set `<b>fps`", plot])])
    page = write_report(tmp_path, "", findings, [], {"versions": {}}).read_text()
    assert "set <code>&lt;b&gt;fps</code>" in page and "<i>" not in page
    assert sorted(path.suffix for path in tmp_path.glob("figures/*")) == [".csv", ".pdf", ".svg"]
