"""Analysis and replay of bags in which another recorder stored teams under namespaces."""

import pytest
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Writer

from ethobot.cli.main import main
from ethobot_core.bags import get_standard_typestore
from ethobot_core.bags.namespaces import find_team_namespaces


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    pytest.importorskip("rclpy")
    directory = tmp_path_factory.mktemp("runs")
    for seed in (0, 1):
        options = f"--seed={seed}", "--set=duration=5", f"--out={directory}/{seed}"
        assert main(["run", "towing", *options]) == 0
    return [directory / "0", directory / "1"]


def write_namespaced_bag(path, runs_by_namespace):
    """Merge the runs' bags. Each tick is in reverse order, as separate subscriptions allow."""
    messages = []
    with Writer(path, version=9) as writer:
        for namespace, run in runs_by_namespace.items():
            with AnyReader([run / "bag"]) as reader:
                connections = {
                    c.id: writer.add_connection(
                        namespace + c.topic, c.msgtype, typestore=get_standard_typestore()
                    )
                    for c in reader.connections
                }
                messages += [(connections[c.id], *rest) for c, *rest in reader.messages()]
        messages.reverse()
        for connection, time_ns, data in sorted(messages, key=lambda item: item[1]):
            writer.write(connection, 1_700_000_000 * 10**9 + time_ns, data)
    return path


@pytest.mark.parametrize(
    ("namespaces", "options"),
    [
        (["/lab/team_a"], []),
        (["/team_a", "/team_ab"], ["--remap=/team_a:=/"]),
        (["/team_a", ""], ["--remap=team_a/:=/"]),
    ],
)
def test_namespaced_team_is_analysed_and_replayed(runs, tmp_path, read_rows, namespaces, options):
    bag = write_namespaced_bag(tmp_path / "recording", dict(zip(namespaces, runs, strict=False)))
    arguments = [str(bag), "--set=max_speeds=[0.04,0.06,0.09,0.12]", f"--out={tmp_path}/analysis"]
    assert main(["analyze", "towing", *arguments, *options]) == 0
    (row,), (expected,) = (read_rows(d / "trials.csv") for d in (tmp_path / "analysis", runs[0]))
    scores = expected.keys() - {"seed", "controller"}
    assert {key: row[key] for key in scores} == {key: expected[key] for key in scores}
    arguments = [str(bag), "--experiment=towing", "--no-ros", f"--out={tmp_path}/replay"]
    assert main(["replay", *arguments, *options]) == 0
    assert read_rows(tmp_path / "replay/trials.csv")[0]["identical"] == "true"


@pytest.mark.parametrize("options", [[], ["--remap=/team_c:=/"]])
def test_bag_of_two_teams_needs_a_valid_choice(runs, tmp_path, capsys, options):
    bag = write_namespaced_bag(tmp_path / "recording", {"/team_a": runs[0], "/team_b": runs[1]})
    assert main(["replay", str(bag), "--experiment=towing", *options, f"--out={tmp_path}/out"]) == 2
    assert "namespaces /team_a, /team_b; select one with --remap" in capsys.readouterr().err


def test_numbered_and_nested_namespaces_are_found():
    topics = ["/team_1/robot_7/odom", "/team_1/gz/robot_7/odom", "/team_2/robot_1/odom", "/odom"]
    assert find_team_namespaces(topics, ["/robot_1/odom"]) == ["/team_1", "/team_2"]
