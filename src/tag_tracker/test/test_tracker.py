import contextlib
import gc
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tag_tracker.detection.decoding import verify_tags
from tag_tracker.detection.family import TAG_COUNT, get_code_table, get_tag_image
from tag_tracker.detection.search import as_read_only, run_pupil_detector
from tag_tracker.tracker import TagTracker


def make_tag_frame(tag_id, cell_px=5):
    return np.pad(np.kron(get_tag_image(tag_id), np.ones((cell_px, cell_px), np.uint8)), 20, "edge")


def test_tag_images_match_official_images(data):
    for tag_id in range(5):
        path = data / "tags" / "official" / f"tag36_11_{tag_id:05}.png"
        assert np.array_equal(get_tag_image(tag_id), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))


def test_mirrored_codes_exceed_error_correction_distance():
    codes = get_code_table()
    differences = (codes[0][:, None] ^ codes[4:].ravel()).view(np.uint8)
    assert np.unpackbits(differences).reshape(-1, 64).sum(axis=1).min() > 2


@given(st.integers(0, TAG_COUNT - 1), st.integers(0, 3))
def test_rotated_tag_is_identified_with_opencv_corner_convention(tag_id, rotation_count):
    tags = TagTracker().update(np.rot90(make_tag_frame(tag_id), rotation_count), 0.0)
    square = np.array([[24.5, 24.5], [64.5, 24.5], [64.5, 64.5], [24.5, 64.5]])
    assert tags.ids.tolist() == [tag_id]
    assert tags.corners[0] == pytest.approx(np.roll(square, rotation_count, axis=0), abs=0.01)


@pytest.mark.parametrize("cell_px", [2, 3, 17, 40, 100])
def test_update_detects_small_and_large_tags(cell_px):
    frame = cv2.GaussianBlur(make_tag_frame(9, cell_px), (0, 0), 0.6)
    assert TagTracker().update(frame, 0.0).ids.tolist() == [9]


@given(st.lists(st.floats(-200, 300) | st.floats(), min_size=8, max_size=8))
def test_arbitrary_quad_is_rejected_or_converges_to_tag(coordinates):
    quads = np.reshape(coordinates, (1, 4, 2))
    if verify_tags(as_read_only(make_tag_frame(7)), quads, np.array([7]), get_code_table())[0]:
        assert quads[0].mean(axis=0) == pytest.approx([44.5, 44.5], abs=0.1)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 6))
def test_random_blocks_give_no_false_positives(height, width, block_px):
    cells = np.random.default_rng([height, width]).integers(0, 2, (height, width), np.uint8) * 255
    frame = np.kron(cells, np.ones((block_px, block_px), np.uint8))
    assert len(TagTracker().detect_tags(frame).ids) == len(TagTracker().update(frame, 0.0).ids) == 0


def test_memory_is_bounded_when_tags_appear_and_disappear():
    frames = [make_tag_frame(tag_id) for tag_id in range(50)]
    tracker, allocated_bytes = TagTracker(), []
    tracemalloc.start()
    with contextlib.ExitStack() as stack:
        stack.callback(tracemalloc.stop)
        for index in range(600):
            tracker.update(frames[index // 3 % 50], index / 30)
            if index % 150 == 149:
                gc.collect()  # Also empties the interpreter's free lists.
                allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    assert allocated_bytes[-1] - allocated_bytes[1] < 30_000, allocated_bytes


def test_real_sequence_matches_pupil_apriltags(data):
    tracker, expected_count, matched_count = TagTracker(), 0, 0
    for index, path in enumerate(sorted((data / "tags" / "sequence").iterdir())):
        frame = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        tags = tracker.update(frame, index / 30)
        expected = {tag.tag_id: tag.center - 0.5 for tag in run_pupil_detector(frame, 1.0)}
        for tag_id, centre in zip(tags.ids, tags.centres, strict=True):
            assert centre == pytest.approx(expected[tag_id], abs=1.0)
        expected_count += len(expected)
        matched_count += len(tags.ids)
    assert matched_count >= 0.98 * expected_count > 400
