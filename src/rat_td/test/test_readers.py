import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.errors import InputError
from ethobot_core.experiment import AnalysisRequest
from rat_td.analysis.kinematics import compute_pair_motion
from rat_td.analysis.preprocessing import clean_keypoints
from rat_td.analysis.readers import read_animals, read_lab_file
from rat_td.config import RatsConfig, TrackingSettings
from rat_td.experiment import EXPERIMENT
from rat_td.simulation.replayed_partner import load_replayed_poses

FRAME_COUNT = 300
TIME = np.arange(FRAME_COUNT) / 30
BODY_PARTS = ("rump", "back", "beak")
KEYPOINT_KEYS = {"keypoints": {"tail": "rump", "centre": "back", "head": "beak"}}
OPTIONS = "--set", "keypoints={tail: rump, centre: back, head: beak}"


def make_circling_pair():
    """Return [animal, frame, keypoint, axis] of a pair circling left at 0.5 body lengths/s."""
    rotation = np.exp(1j * (0.5 * TIME + np.array([[0], [np.pi]])))[..., None]
    positions = rotation * (1 + 1j * np.array([-0.5, 0, np.nan, 0.5]))
    return np.stack([positions.real, positions.imag, np.full(positions.shape, np.nan)], axis=-1)


def write_deeplabcut(path, points, likelihood=0.9):
    names = list(
        itertools.product(("ann", "bob")[: len(points)], BODY_PARTS, ("x", "y", "likelihood"))
    )
    header = [
        ["scorer", *["DLC"] * len(names)],
        ["individuals", *(animal for animal, _, _ in names)],
        ["bodyparts", *(part for _, part, _ in names)],
        ["coords", *(coordinate for _, _, coordinate in names)],
    ]
    cells = points[:, :, [0, 1, 3]] * [100, -100, 1] + [400, 300, 0]
    cells[..., 2] = likelihood
    rows = [[frame, *cells[:, frame].ravel()] for frame in range(FRAME_COUNT)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in header + rows))
    return path


def test_reader_converts_pixels_to_metres_with_y_up_at_configured_fps(tmp_path):
    config = EXPERIMENT.config({**KEYPOINT_KEYS, "fps": 60, "body_length": 0.1})
    trial = read_animals(write_deeplabcut(tmp_path / "pair.csv", make_circling_pair()), config)
    assert np.ptp(trial.tracks.of("rat_1").x) == pytest.approx(0.2, rel=0.01)
    for rat in compute_pair_motion(trial):
        np.testing.assert_allclose(rat.speed[10:-10], 1.0, rtol=0.01)
        np.testing.assert_allclose(rat.turn_rate[10:-10], 1.0, rtol=0.01)


@given(st.sets(st.integers(1, FRAME_COUNT - 1), max_size=12))
def test_identity_swaps_are_corrected_and_counted(swaps):
    points = make_circling_pair()
    for frame in swaps:
        points[:, frame:] = points[::-1, frame:].copy()
    cleaned, quality, _ = clean_keypoints(TIME, points, TrackingSettings())
    np.testing.assert_array_equal(cleaned, make_circling_pair())
    assert quality["identity_swaps"] == len(swaps)


def test_short_gaps_are_interpolated_and_dropped_frames_are_counted():
    points = make_circling_pair()
    points[0, 20:26] = points[0, 100:130] = np.nan
    points[1, 200:230, 3, :2] += 3
    points[1, 260:, [0, 3]] = points[1, 260:, [3, 0]]
    cleaned, quality, _ = clean_keypoints(TIME, points, TrackingSettings())
    np.testing.assert_allclose(cleaned[0, 20:26], make_circling_pair()[0, 20:26], atol=0.005)
    dropped = np.argwhere(np.isnan(cleaned[:, :, 1, 0])).tolist()
    assert dropped == [[0, n] for n in range(100, 130)] + [[1, n] for n in [*range(200, 230), 260]]
    shares = [
        quality[f"{name}_share"]
        for name in ("missing", "implausible", "jump", "bridged", "dropped")
    ]
    assert np.multiply(shares, 2 * FRAME_COUNT) == pytest.approx([36, 30, 1, 6, 61])


@pytest.mark.parametrize("command", [("analyze", "rats"), ("train", "rats", "--data")])
def test_invalid_file_error_lists_animals_and_keypoints(command, tmp_path, refused):
    single = write_deeplabcut(tmp_path / "single.csv", make_circling_pair()[:1])
    assert "expected two animals; found ann" in refused(*command, single, *OPTIONS)
    pair = write_deeplabcut(tmp_path / "pair.csv", make_circling_pair())
    message = refused(*command, pair, *OPTIONS, "--set", "keypoints.head=nose")
    assert "no keypoint `nose`; found rump, back, beak" in message
    assert "found rump, back, beak" in refused(*command, pair)
    disjoint = make_circling_pair()
    disjoint[0, :150] = disjoint[1, 150:] = np.nan
    for path in (
        write_deeplabcut(tmp_path / "low_likelihood.csv", make_circling_pair(), likelihood=0.01),
        write_deeplabcut(tmp_path / "disjoint.csv", disjoint),
    ):
        message = refused(*command, path, *OPTIONS)
        assert "no usable frames" in message
        assert "ann, bob" in message
        assert "rump, back, beak" in message


def test_replay_follows_second_animal_and_rejects_short_recording(tmp_path):
    keys = {
        **KEYPOINT_KEYS,
        "replay": write_deeplabcut(tmp_path / "pair.csv", make_circling_pair()),
    }
    poses = load_replayed_poses(EXPERIMENT.config({**keys, "duration": 8}))
    angle = np.pi + 0.5 * np.arange(161) / 20
    np.testing.assert_allclose(poses[5:, 0], 0.23 * np.cos(angle[5:]), atol=0.003)
    with pytest.raises(InputError, match="shorter `duration`"):
        load_replayed_poses(EXPERIMENT.config(keys))


def test_joint_clips_accept_title_row_and_reject_degrees(tmp_path):
    path, request = tmp_path / "sniff_joint5.csv", AnalysisRequest(RatsConfig(), frozenset())
    path.write_text("Head pitch;\n\n0,1;-0,2\n0,3;-0,4\n")
    assert read_lab_file(path, request).signals["j7"].values[:, :2].tolist() == [
        [0.1, -0.2],
        [0.3, -0.4],
    ]
    path.write_text("0.1,oops,0.2\n0.1,0.2,0.3\n")
    with pytest.raises(InputError, match="line 1: `oops`"):
        read_lab_file(path, request)
    path.write_text("10,20\n30,40\n")
    with pytest.raises(InputError, match="radians"):
        read_lab_file(path, request)


def test_single_3d_rat_is_rejected_as_pair(data, refused):
    path = data / "rats/single_rat_3d"
    assert "two animals; found" in refused("analyze", "rats", path)
    assert "two animals; found" in refused("train", "rats", "--data", path)


def test_run_with_replayed_partner_replays_identically_without_ros(ethobot, read_rows, tmp_path):
    pytest.importorskip("rclpy")
    keys = {
        **KEYPOINT_KEYS,
        "replay": str(write_deeplabcut(tmp_path / "pair.csv", make_circling_pair())),
    }
    (tmp_path / "keys.yaml").write_text(json.dumps(keys | {"duration": 8}))
    ethobot("run", "rats", "--config", tmp_path / "keys.yaml", "--out", tmp_path / "run")
    ethobot("replay", tmp_path / "run", "--no-ros", "--out", tmp_path / "replay")
    assert read_rows(tmp_path / "replay/trials.csv")[0]["identical"] == "true"
