import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ethobot.cli.main import main
from ethobot_core.analysis.trial_loader import TrialLoader
from ethobot_core.errors import InputError, RunError
from ethobot_core.graph.simulation import simulate_graph
from rat_td.analysis.evaluation_summary import SHIFTED
from rat_td.config import RatsConfig
from rat_td.experiment import EXPERIMENT
from rat_td.model import get_model, get_shipped_model, load_model
from rat_td.training.recordings import split_recordings
from rat_td.training.train import fit_model

SHORT_TRAINING = {"imitation.rounds": 2, "imitation.rehearsal": 100, "paper.iterations": 400}


def score_run(**keys):
    return EXPERIMENT.score(EXPERIMENT.simulate(EXPERIMENT.config(keys)))


@pytest.fixture
def rat_pair_path(data):
    return next((data / "rats/rat_pairs").glob("43DLC*.csv"))


@pytest.mark.parametrize("controller", RatsConfig.CONTROLLERS)
def test_graph_matches_compiled_loop(controller):
    config = RatsConfig(controller=controller, duration=10, seed=3)
    graph_signals = simulate_graph(EXPERIMENT.graph(config))
    for topic, signal in EXPERIMENT.simulate(config).signals.items():
        np.testing.assert_allclose(graph_signals[topic].values, signal.values, atol=1e-9)


def test_robot_subscribes_only_to_pose_of_partner():
    for spec in EXPERIMENT.graph(RatsConfig()).controllers:
        namespace = spec.name.rpartition("/")[0]
        external_topics = [
            channel.topic for channel in spec.inputs if not channel.topic.startswith(namespace)
        ]
        assert external_topics == ["/rat_2/pose" if namespace == "/rat_1" else "/rat_1/pose"]


def test_shipped_imitation_model_is_close_to_held_out_rats():
    imitation, paper = score_run(duration=1800), score_run(duration=600, controller="paper")
    assert imitation["own_motion_w1"] < min(0.24, paper["own_motion_w1"] / 3)
    shifted = get_model(RatsConfig()).evidence[SHIFTED].scores_by_column
    assert imitation["partner_layout_js"] < shifted["partner_layout_js"]


def test_blind_policy_ignores_partner_pose():
    def collect_actions(blind, partner):
        config = EXPERIMENT.config({"imitation.blind": blind})
        policy = EXPERIMENT.graph(config).controllers[0].build()
        inputs = [np.zeros(4), np.zeros(8), np.array(partner)]
        return np.array([policy.step(0, inputs)[0] for _ in range(200)])

    near, far = (0.12, 0, 0, 0.0), (-0.4, 0.1, 0, 1.0)
    assert np.array_equal(collect_actions(True, near), collect_actions(True, far))
    assert not np.array_equal(collect_actions(False, near), collect_actions(False, far))


def test_run_with_replayed_real_rat_matches_compiled_loop(
    rat_pair_path, ethobot, read_rows, tmp_path
):
    pytest.importorskip("rclpy")
    options = "--set", f"replay={rat_pair_path}", "--set", "duration=4"
    ethobot("run", "rats", *options, "--out", tmp_path / "run")
    (row,) = read_rows(tmp_path / "run/trials.csv")
    expected = score_run(replay=rat_pair_path, duration=4)
    for column in ("own_motion_w1", "partner_distance_w1", "partner_layout_js"):
        assert float(row[column]) == pytest.approx(expected[column], abs=1e-3)


def test_user_policy_stays_in_arena_and_nan_action_raises(tmp_path):
    file = tmp_path / "policy.py"
    file.write_text(
        "def full_speed(params, state, observation, dt): return 9, 0, 0.3, 0, 0, 0, 0\n"
        "def return_nan(params, state, observation, dt): return float('nan'), 0\n"
    )
    keys = {"controller": f"{file}:full_speed", "duration": 10, "arena": [1, 0.8]}
    signals = EXPERIMENT.simulate(EXPERIMENT.config(keys)).signals
    poses = signals["/rat_1/pose"].values
    assert (np.abs(poses[:, :2]) < [0.38, 0.28]).all()
    assert np.hypot(*np.diff(poses[:, :2], axis=0).T).sum() > 0.5
    assert np.median(signals["/rat_1/joint_states"].values[:, 0]) == pytest.approx(0.3, abs=0.02)
    with pytest.raises(RunError, match="nan"):
        EXPERIMENT.simulate(EXPERIMENT.config(keys | {"controller": f"{file}:return_nan"}))


@pytest.mark.parametrize("controller", ["imitation", "paper"])
def test_training_is_independent_of_held_out_data_and_thread_count(controller, data):
    files = sorted((data / "rats/rat_pairs").glob("1*.csv"))
    trials = TrialLoader(EXPERIMENT, {}).load_complete_trials(files)
    config, models = EXPERIMENT.config({**SHORT_TRAINING, "controller": controller}), []
    for thread_count, held_out in ((1, trials[files[0]]), (2, trials[files[1]])):
        recordings = split_recordings(trials | {files[0]: held_out}, fold=1)
        assert recordings.held_out_names == [files[0].name, files[4].name]
        with ThreadPoolExecutor(thread_count) as pool:
            models.append(fit_model(recordings, config, pool)[0].to_dict())
    fitted = "imitation" if controller == "imitation" else "values"
    assert models[0][fitted] == models[1][fitted]
    assert models[0]["reference"] != models[1]["reference"]


@pytest.mark.parametrize(
    ("mice", "keypoints", "controller", "posture_sets", "missing_channels"),
    [
        ("mouse_pair_sleap", "{}", "imitation", ["single_rat_3d"], []),
        (
            "mouse_pair_deeplabcut",
            "{centre: [neck, lefthip, righthip]}",
            "paper",
            [],
            ["j1", "j2", "j5", "j7"],
        ),
    ],
)
def test_model_trained_on_mice_loads_and_runs(
    mice, keypoints, controller, posture_sets, missing_channels, data, tmp_path
):
    keys = {**SHORT_TRAINING, "controller": controller, "fps": 30}
    options = [part for key, value in keys.items() for part in ("--set", f"{key}={value}")]
    options += ["--set", f"keypoints={keypoints}"]
    sources = [
        part for name in (mice, *posture_sets) for part in ("--data", str(data / "rats" / name))
    ]
    assert main(["train", "rats", *sources, *options, "--out", str(tmp_path / "out")]) == 0
    model = tmp_path / "out/model.json"
    assert load_model(model).origin["channels_without_data"] == missing_channels
    assert 0 < score_run(model=model, controller=controller, duration=30)["own_motion_w1"] < 2


def test_study_figures_include_control_conditions(tmp_path, read_rows):
    assert (
        main(["study", "rats", "--trials=2", "--set=duration=20", f"--out={tmp_path}/study"]) == 0
    )
    controls = {"random", "paper, trained on noise", "time-shifted real pair", "real against real"}
    for figure in ("behaviours", "figure_5b", "figure_6a", "figure_6b", "figure_7"):
        assert controls <= set(read_rows(tmp_path / f"study/figures/{figure}.csv")[0])


def test_corrupt_or_mismatched_model_is_rejected(tmp_path):
    content = json.loads(get_shipped_model(RatsConfig()).read_text())
    with pytest.raises(InputError, match="trained for `imitation`, not `paper`"):
        score_run(model=get_shipped_model(RatsConfig()), controller="paper", duration=1)
    content["imitation"]["knots"].pop()
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="no valid `imitation`"):
        load_model(tmp_path / "model.json")
