"""The `train`, `export`, `study` and `run` commands with the cable experiment."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from ethobot.cli.main import main
from ethobot_core.bags import read_signals
from ethobot_core.config import read_overrides
from gfs_cable.config import CableConfig
from gfs_cable.experiment import EXPERIMENT
from gfs_cable.model import SHIPPED_MODEL, load_rule_base

# Publishes a goal until the effector reaches it, then prints a controller's subscriptions.
SEND_GOAL_SCRIPT = """
import json, rclpy
from geometry_msgs.msg import PoseStamped
rclpy.init()
node = rclpy.create_node("operator")
goal = PoseStamped()
goal.pose.position.x = -0.2
publisher = node.create_publisher(PoseStamped, "/goal_pose", 1)
errors = [1.0]
node.create_subscription(
    PoseStamped, "/effector/pose", lambda pose: errors.append(abs(pose.pose.position.x + 0.2)), 10
)
while errors[-1] > 0.01:
    if len(errors) > 1:
        publisher.publish(goal)
    rclpy.spin_once(node, timeout_sec=0.1)
subscriptions = node.get_subscriber_names_and_types_by_node("controller", "/robot_1")
print(json.dumps(sorted(topic for topic, _ in subscriptions)))
"""


def run_command(*arguments):
    assert main(list(map(str, arguments))) == 0


def test_exported_fis_scores_the_same_as_the_trained_model(tmp_path, read_rows):
    keys = ["training.population=6", "training.generations=2", "robots=3", "duration=5"]
    keys.append("anchors=[[0,0],[1,0],[0.5,0.8]]")
    run_command("train", "cable", *(f"--set={key}" for key in keys), "--out", tmp_path / "train")
    assert {row["arrived"] for row in read_rows(tmp_path / "train/trials.csv")} == {"true"}
    assert "If distance error is negative and" in (tmp_path / "train/report.html").read_text()
    run_command("export", tmp_path / "train", "--out", tmp_path / "export")
    json_path, fis_path = tmp_path / "train/model.json", tmp_path / "export/cable.fis"
    json_row, fis_row, shipped_row = (
        EXPERIMENT.score(EXPERIMENT.simulate(CableConfig(model=model)))
        for model in (json_path, fis_path, None)
    )
    assert json_row == fis_row != shipped_row
    assert load_rule_base(fis_path).format_rules() == load_rule_base(json_path).format_rules()


def test_train_rejects_pd(refused):
    assert "only `fuzzy`" in refused("train", "cable", "--set=controller=pd")


def test_study_writes_the_paper_tables_and_figures(tmp_path, read_rows):
    run_command("study", "cable", "--trials", 2, "--set=duration=4", "--out", tmp_path)
    rows = read_rows(tmp_path / "trials.csv")
    assert len(rows) == 16 * 2
    for number, topology in ((2, "symmetric"), (3, "asymmetric")):
        last_row = read_rows(tmp_path / f"table_{number}.csv")[-1]
        costs = [float(row["cost"]) for row in rows if row["condition"] == f"pd: 25 {topology}"]
        assert (last_row["Robots"], last_row["Controller"]) == ("25", "pd")
        assert float(last_row["Cost (m s), max"]) == pytest.approx(max(costs))
    for number in range(6, 10):
        assert (tmp_path / "figures" / f"figure_{number}.pdf").stat().st_size > 1000


def test_ros_controllers_subscribe_to_two_poses_and_follow_a_goal(tmp_path, read_rows):
    pytest.importorskip("rclpy")
    keys = ["robots=3", "target=[0.1,0]", "duration=300", "real_time=true"]
    command = [sys.executable, "-P", "-m", "ethobot", "run", "cable", "--out", str(tmp_path)]
    command += [f"--set={key}" for key in keys]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            domain = re.search(r"ROS_DOMAIN_ID=(\d+)", process.stdout.readline())[1]
            ros_env = {"ROS_DOMAIN_ID": domain, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
            send_goal = [sys.executable, "-c", SEND_GOAL_SCRIPT]
            output = subprocess.check_output(send_goal, env=os.environ | ros_env, timeout=200)
            process.terminate()
            process.wait(200)
        finally:
            process.kill()
    assert json.loads(output) == ["/effector/pose", "/target/pose"]

    config = EXPERIMENT.make_config(read_overrides(CableConfig, tmp_path / "config.yaml", []))
    signals = read_signals(tmp_path / "bag", EXPERIMENT.graph(config).channels)
    target_x = signals["/target/pose"].values[:, 0]
    assert (target_x[0], target_x[-1]) == (0.1, -0.2)
    goal_tick = np.argmax(target_x < 0)
    expected = EXPERIMENT.simulate(config).signals["/robot_1/voltage"].values
    assert np.array_equal(signals["/robot_1/voltage"].values[:goal_tick], expected[:goal_tick])
    assert read_rows(tmp_path / "trials.csv")[0]["broken_constraint"] == ""


@pytest.mark.parametrize("command", ["run", "study"])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["target=[0.6,0]"], "outside the hull"),
        (["target=[0.3,0]", "failure.robot=1"], "neither fail nor join"),
        (["target=[0.3,0]", "join.robot=1"], "neither fail nor join"),
        (["circle.radius=0.45"], "moves the target outside"),
        (["anchors=[[0,0],[1,1],[2,2.001]]"], "collinear"),
        (["anchors=[[1,1],[1,1],[1,1]]"], "collinear"),
        (["anchors=[[0,0],[1,0]]"], "at least 3 are required, got 2"),
        (["robots=2"], "from 3"),
        (["robots=3", "failure.robot=1"], "at least 3 are required, got 2"),
        (["robots=4", "anchors=[[0,0],[1,0],[0,1]]"], "lists 3"),
        (["failure.robot=6"], "failure.robot=6 exceeds team size 5"),
        (["plant.stiffness=1e5", "plant.mass=0.01"], "plant.step"),
        (["robots=1000", "duration=7200"], "limit for 1000 robots"),
    ],
)
def test_infeasible_config_is_rejected(refused, command, keys, message):
    assert message in refused(command, "cable", *(f"--set={key}" for key in keys))


@pytest.mark.parametrize("command", ["run", "study"])
@pytest.mark.parametrize(
    "corrupt_model",
    [
        lambda model: json.dumps(model)[:900],
        lambda model: json.dumps(model | {"consequents": model["consequents"][1:]}),
        lambda model: json.dumps(model | {"consequents": [7] * 81}),
        lambda model: json.dumps(model | {"consequents": [1.5] * 81}),
        lambda model: json.dumps(model | {"inputs": None}),
        lambda model: json.dumps(model | {"output": {}}),
        lambda model: json.dumps(model).replace("-0.1,", "NaN,"),
    ],
)
def test_corrupt_model_is_rejected(refused, tmp_path, command, corrupt_model):
    path = tmp_path / "model.json"
    path.write_text(corrupt_model(json.loads(SHIPPED_MODEL.read_text())))
    assert f"{path}: the model is damaged" in refused(command, "cable", f"--set=model={path}")
