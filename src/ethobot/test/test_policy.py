"""`controller=FILE.onnx`, with real ONNX models in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from ethobot import load_result, replay_recording, run_study
from ethobot.envs import make_parallel_env
from ethobot.registry import load_experiment
from ethobot_core.graph.agent import detach_agents
from ethobot_core.graph.policy import PolicyNode

TOWING = load_experiment("towing")


def write_linear_policy(path, weights, metadata=None, **save_options):
    tensors = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])
        for name, size in zip(("observation", "action"), weights.shape, strict=True)
    ]
    node = helper.make_node("MatMul", ["observation", "weights"], ["action"])
    initializer = numpy_helper.from_array(weights.astype(np.float32), "weights")
    graph = helper.make_graph([node], "policy", tensors[:1], tensors[1:], [initializer])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path, **save_options)
    return str(path)


def make_weights(env):
    """Each action is half of one observation, which has no rounding error."""
    agent = env.possible_agents[0]
    return 0.5 * np.eye(len(env.observation_names[agent]), len(env.action_names[agent]))[::-1]


def run_policy_in_env(env, weights, seed):
    observations, _ = env.reset(seed)
    while env.agents:
        observations, *_ = env.step({name: row @ weights for name, row in observations.items()})
    return env.get_trial()


@pytest.mark.parametrize("name", ["towing", "cable", "maze", "rats"])
def test_policy_gives_same_trial_as_in_its_environment(name, tmp_path):
    env, experiment = make_parallel_env(name, {"duration": 1}), load_experiment(name)
    path = write_linear_policy(tmp_path / "policy.onnx", make_weights(env), env.policy_metadata)
    trial = experiment.simulate(experiment.config({"controller": path, "duration": 1, "seed": 3}))
    for topic, signal in run_policy_in_env(env, make_weights(env), 3).signals.items():
        np.testing.assert_array_equal(trial.signals[topic].values, signal.values, topic)


def test_run_replay_and_study_of_policy_equal_environment(ethobot, tmp_path):
    pytest.importorskip("rclpy")
    env = make_parallel_env("towing", {"duration": 5})
    write_linear_policy(tmp_path / "my policy.onnx", make_weights(env))
    keys = ("--set", "controller=my policy.onnx", "--set", "duration=5")
    ethobot("run", "towing", *keys, "--out", "run", cwd=tmp_path)
    (tmp_path / "my policy.onnx").unlink()
    expected = run_policy_in_env(env, make_weights(env), 0).signals["/load/pose"].values[:, 0]
    result = load_result(tmp_path / "run")
    tracks = result.get_tracks().filter(body="load")
    np.testing.assert_array_equal(tracks["x"], expected)
    assert expected[-1] > 0.03
    replay_recording(tmp_path / "run", output_directory=tmp_path / "replay")
    options = {"config_file": tmp_path / "run", "output_directory": tmp_path / "study"}
    study = run_study("towing", trial_count=2, **options)
    assert study.trials["speed_m_s"][0] == pytest.approx(env.score_episode()["speed_m_s"], 1e-5)


def test_policy_requests_zero_while_sensor_value_is_missing(tmp_path):
    write_linear_policy(tmp_path / "policy.onnx", np.ones((5, 2)))
    _, (agent, *_) = detach_agents(TOWING.graph(TOWING.config({"controller": "external"})))
    node = PolicyNode(tmp_path / "policy.onnx", agent)
    assert node.step(0.0, [[1.0], [0.0], [0.0, 0.0]])[0] == pytest.approx([1.04, 1.04])
    assert not np.any(node.step(0.0, [[np.nan], [0.0], [0.0, 0.0]]))
    assert not np.any(node.step(0.0, [[], [0.0], [0.0, 0.0]]))


@pytest.mark.parametrize("command", ["run", "study"])
def test_invalid_policy_is_refused(command, refused, tmp_path, monkeypatch):
    def get_error(path, *keys):
        return refused(command, "towing", "--set", f"controller={path}", *keys)

    monkeypatch.chdir(tmp_path)
    path, weights = tmp_path / "policy.onnx", np.ones((5, 2))
    assert "policy.onnx" in get_error(path)
    path.write_text("not a model")
    assert "expected an ONNX model" in get_error(path)
    error = get_error(write_linear_policy(path, np.ones((3, 2))))
    assert "['batch', 3]" in error and "[batch, 5]" in error
    error = get_error(write_linear_policy(path, np.ones((5, 4))))
    assert "[1, 4]" in error and "[batch, 2]" in error
    metadata = make_parallel_env("cable").policy_metadata
    assert "is for `cable`" in get_error(write_linear_policy(path, weights, metadata))
    assert "params.gain" in get_error(write_linear_policy(path, weights), "--set", "params.gain=1")
    write_linear_policy(path, weights, save_as_external_data=True, size_threshold=0)
    assert "external_data=False" in get_error(path)
