"""`ethobot run` on the `fast` back end: real rclpy nodes on real Fast DDS."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from mcap.reader import make_reader

from ethobot.registry import load_experiment
from ethobot.workflows.trial import open_trial_runner, record_complete_trial, run_trial
from ethobot_core.bags import read_signals
from ethobot_core.config import read_overrides
from ethobot_core.errors import RunError

pytest.importorskip("rclpy")

TOWING = load_experiment("towing")
TWO_ROBOTS = ("--set", "max_speeds=[0.04,0.12]")
LONG_RUN = (*TWO_ROBOTS, "--set", "duration=3000", "--set", "real_time=true")
INSPECT_GRAPH = """
import json, time, rclpy
rclpy.init()
node = rclpy.create_node("inspector")
def get_node_names(infos):
    return sorted(f"{info.node_namespace.rstrip('/')}/{info.node_name}" for info in infos)
def get_graph():
    topics = [name for name, _ in node.get_topic_names_and_types()]
    queries = node.get_publishers_info_by_topic, node.get_subscriptions_info_by_topic
    return {topic: [get_node_names(query(topic)) for query in queries] for topic in topics}
previous, current = None, get_graph()
nodes = ["/plant", "/guard", "/recorder", "/robot_1/controller", "/robot_2/controller"]
def has_all_nodes(graph):
    return all(f"'{name}'" in str(list(graph.values())) for name in nodes)
while current != previous or "UNKNOWN" in str(current) or not has_all_nodes(current):
    time.sleep(1)
    previous, current = current, get_graph()
print(json.dumps(current))
"""


def read_run(directory):
    config = TOWING.make_config(read_overrides(TOWING.config_type, directory / "config.yaml", []))
    return config, read_signals(directory / "bag", TOWING.graph(config).channels)


def make_domain_environment(domain):
    return os.environ | {"ROS_DOMAIN_ID": domain, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


@contextlib.contextmanager
def start_python(*command, **options):
    """Start Python in its own process group, as a shell would."""
    with subprocess.Popen(
        [sys.executable, "-P", *map(str, command)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def start_run(output_directory, *options):
    with start_python(
        "-m", "ethobot", "run", "towing", "--out", output_directory, *options
    ) as process:
        yield process, re.search(r"ROS_DOMAIN_ID=(\d+)", process.stdout.readline())[1]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_exited(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.fixture(scope="module")
def reference_run(ethobot, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    ethobot(
        "run",
        "towing",
        "--set",
        "duration=12",
        "--seed",
        5,
        "--note",
        "<b>x</b>",
        "--out",
        directory,
    )
    return directory


def test_run_writes_scores_summary_figures_and_report(reference_run, read_rows):
    (row,) = read_rows(reference_run / "trials.csv")
    assert (row["team_size"], row["completed"]) == ("4", "true")
    assert json.loads((reference_run / "summary.json").read_text())["note"] == "<b>x</b>"
    figures = {path.name for path in (reference_run / "figures").iterdir()}
    assert {"speeds.pdf", "speeds.svg", "speeds.csv", "towing.mp4"} <= figures
    html = (reference_run / "report.html").read_text()
    assert "&lt;b&gt;x" in html
    assert not re.search(r'(src|href)="(https?:)?//', html)


def test_bag_has_every_tick_and_definition_of_every_topic(reference_run):
    config, _ = read_run(reference_run)
    with next((reference_run / "bag").glob("*.mcap")).open("rb") as file:
        summary = make_reader(file).get_summary()
    for topic in TOWING.graph(config).channels:
        (channel,) = (channel for channel in summary.channels.values() if channel.topic == topic)
        assert summary.statistics.channel_message_counts[channel.id] == 12 * 20 + 1
        assert b"Header" in summary.schemas[channel.schema_id].data


def test_ros_graph_matches_compiled_loop(reference_run):
    config, signals = read_run(reference_run)
    for topic, expected in TOWING.simulate(config).signals.items():
        np.testing.assert_allclose(signals[topic].values, expected.values, rtol=0, atol=1e-12)


def test_stored_config_reproduces_run_in_separate_processes(reference_run, ethobot, tmp_path):
    ethobot(
        "run",
        "towing",
        "--config",
        reference_run / "config.yaml",
        "--processes=16",
        "--out",
        tmp_path,
    )
    assert (tmp_path / "trials.csv").read_text() == (reference_run / "trials.csv").read_text()
    repeated = read_run(tmp_path)[1]
    for topic, expected in read_run(reference_run)[1].items():
        assert np.array_equal(repeated[topic].values, expected.values), topic


def test_trials_repeat_in_one_process_with_workers(tmp_path):
    config = TOWING.config({"duration": 1, "max_speeds": [0.05]})
    environment, sigint_handler = dict(os.environ), signal.getsignal(signal.SIGINT)
    first = record_complete_trial(TOWING, config, tmp_path / "first")
    with open_trial_runner(TOWING, config, process_count=2) as runner:
        second = runner(config, tmp_path / "second").trial
    for topic, expected in first.signals.items():
        assert np.array_equal(second.signals[topic].values, expected.values), topic
    assert dict(os.environ) == environment
    assert signal.getsignal(signal.SIGINT) is sigint_handler


def test_trial_off_main_thread_is_refused(tmp_path):
    with ThreadPoolExecutor(1) as pool, pytest.raises(RunError, match="main thread"):
        pool.submit(run_trial, TOWING, TOWING.config({}), tmp_path).result()


def test_live_run_is_decentralised_isolated_and_stops_on_sigint(tmp_path, ethobot):
    with start_run(tmp_path / "live", *LONG_RUN, "--processes=16") as (process, domain):
        wait_until((tmp_path / "live" / "bag").exists)
        with start_python("-c", INSPECT_GRAPH, env=make_domain_environment(domain)) as inspector:
            graph = json.loads(inspector.communicate(timeout=120)[0])
        subscribed = {
            topic for topic, (_, nodes) in graph.items() if "/robot_1/controller" in nodes
        }
        assert subscribed == {"/robot_1/rope_force", "/robot_1/rope_angle", "/robot_1/odom"}
        assert graph["/robot_1/cmd_vel"][0] == ["/guard"]

        second_run = ethobot("run", "towing", "--set", f"domain={domain}", status=2, cwd=tmp_path)
        assert "another ethobot run" in second_run.stderr

        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(120) == 1
    assert len(children) >= 4
    assert all(map(has_exited, children))
    commands = read_run(tmp_path / "live")[1]["/robot_1/cmd_vel"].values
    assert commands[0, 0] > 0
    assert commands[-1, 0] == 0


def test_workers_exit_when_supervisor_is_killed(tmp_path):
    with start_run(tmp_path, *LONG_RUN, "--processes=4") as (process, _):
        wait_until((tmp_path / "bag").exists)
        children = psutil.Process(process.pid).children()
    assert children
    wait_until(lambda: all(map(has_exited, children)))


def test_external_node_drives_robots(tmp_path, checkout):
    options = ("--set", "controller=external", "--set", "duration=5")
    with (
        start_run(tmp_path, *TWO_ROBOTS, *options) as (process, domain),
        start_python(
            checkout / "examples" / "external_node.py", 2, env=make_domain_environment(domain)
        ),
    ):
        assert process.wait(120) == 0, process.stderr.read()
    _, signals = read_run(tmp_path)
    force, command = (
        signals[f"/robot_2/{name}"].values[:-1, 0] for name in ("rope_force", "cmd_vel")
    )
    assert command == pytest.approx(0.04 - 0.005 * force)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("return float('nan')", "not finite"),
        ("1 / 0", "ZeroDivisionError"),
        ("re.match('(a+)+b', 'a' * 99)", "/robot_1/controller was silent"),  # Holds the GIL.
        ("os._exit(3)", "/robot_1/controller died with status 3"),
    ],
)
def test_failing_controller_is_clamped_then_stopped_and_named(
    ethobot, tmp_path, statement, message
):
    (tmp_path / "bad.py").write_text(
        "import os, re\n"
        "def step(params, state, observation, dt):\n"
        "    state.ticks = getattr(state, 'ticks', 0) + 1\n"
        f"    if state.ticks > 20: {statement}\n"
        "    return 5.0\n"
    )
    options = ("--set=controller=bad.py:step", "--set=max_speeds=[0.05]", "--set=timeout=5")
    result = ethobot("run", "towing", *options, "--out", "out", status=1, cwd=tmp_path)
    assert message in result.stderr
    assert "FATAL" not in result.stderr
    assert read_run(tmp_path / "out")[1]["/robot_1/cmd_vel"].values[:, 0].max() == 0.05


def test_launch_file_reproduces_run_and_exits(reference_run, tmp_path, checkout):
    pytest.importorskip("launch_ros")
    launch = "from ros2cli.cli import main; raise SystemExit(main())"
    arguments = (f"config:={reference_run / 'config.yaml'}", f"out:={tmp_path / 'out'}")
    prefixes = os.pathsep.join(filter(None, [os.environ.get("AMENT_PREFIX_PATH"), sys.prefix]))
    environment = os.environ | {"AMENT_PREFIX_PATH": prefixes, "ROS_LOG_DIR": str(tmp_path)}
    file = checkout / "launch" / "towing.launch.py"
    with start_python("-c", launch, "launch", file, *arguments, env=environment) as process:
        assert process.wait(200) == 0, process.stdout.read()
    assert (tmp_path / "out" / "trials.csv").read_text() == (
        reference_run / "trials.csv"
    ).read_text()
