import dataclasses
import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg

from ethobot.cli.main import main
from ethobot_core.errors import InputError
from tag_tracker.calibration.boards import BoardFinder
from tag_tracker.calibration.camera_model import read_camera
from tag_tracker.calibration.intrinsics import calibrate_camera
from tag_tracker.calibration.tag_pdf import PrintedTag, parse_ids, render_pages
from tag_tracker.config import Body, read_config
from tag_tracker.emulation.renderer import Renderer
from tag_tracker.io.frame_sources import Frame, FrameSource, open_source
from tag_tracker.tracker import TagTracker

PX_PER_MM = 4
ROTATIONS = [(0.5, 0, 0), (-0.5, 0, 0.2), (0, 0.5, 1.5), (0, -0.5, 0), (0.3, 0.4, 0), (0, 0, 1)]
REFERENCES = {10: (-0.5, -0.35), 11: (0.5, -0.35), 12: (0.5, 0.35), 13: (-0.5, 0.35)}


def render_to_image(figure):
    figure.set_dpi(25.4 * PX_PER_MM)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[:, :, 0]


@pytest.fixture(scope="module")
def board_image():
    return render_to_image(next(render_pages([], "a4")))


@pytest.fixture(scope="module")
def make_arena_command(tracker_setup, config_path, tmp_path_factory):
    """A function that builds `calibrate arena` arguments for an image of tags at `REFERENCES`."""
    bodies = [Body(f"tag_{tag_id}", tag_id, 0.1, 0.0) for tag_id in REFERENCES]
    poses = {f"tag_{tag_id}": (x, y, tag_id) for tag_id, (x, y) in REFERENCES.items()}
    image_path = str(tmp_path_factory.mktemp("floor") / "floor.png")
    renderer = Renderer(dataclasses.replace(tracker_setup, bodies=bodies))
    cv2.imwrite(image_path, renderer.render(poses))
    command = ["calibrate", "arena", image_path, f"--camera={config_path.parent / 'camera.yaml'}"]
    return lambda references: [
        *command,
        *(f"--tag={tag_id}={x},{y}" for tag_id, (x, y) in references.items()),
    ]


def render_views(board_image, rotation_vectors):
    """Return views of the board through a pinhole camera with a focal length of 500 px."""
    height, width = board_image.shape
    camera_matrix = np.array([[500, 0, 240], [0, 500, 180], [0, 0, 1]])
    centring = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
    blurred, frames = cv2.GaussianBlur(board_image, (0, 0), 2), []
    for index, rotation_vector in enumerate(rotation_vectors):
        rotation = cv2.Rodrigues(np.array(rotation_vector, float))[0]
        board_pose = np.column_stack([rotation[:, :2], [60 * index - 150, 0, 2000]])
        homography = camera_matrix @ board_pose @ centring
        view = cv2.warpPerspective(blurred, homography, (480, 360), borderValue=128)
        frames.append(Frame(f"view {index}", None, view))
    return FrameSource("views", iter(frames))


@pytest.mark.parametrize("paper", ["a4", "letter"])
def test_printed_tags_are_upright_and_true_to_scale(paper):
    sizes = {0: 0.06, 1: 0.06, 2: 0.1, 3: 0.12, 586: 0.02}
    *tag_pages, _ = render_pages([PrintedTag(*item) for item in sizes.items()], paper)
    corners_by_id = {}
    for tags in (TagTracker().update(render_to_image(page), 0.0) for page in tag_pages):
        corners_by_id |= dict(zip(tags.ids.tolist(), tags.corners / PX_PER_MM / 1000, strict=True))
    assert corners_by_id.keys() == sizes.keys()
    for tag_id, corners in corners_by_id.items():
        assert corners[2] - corners[0] == pytest.approx([sizes[tag_id]] * 2, abs=1e-4)


def test_tags_command_writes_a4_pages_and_never_overwrites(tmp_path):
    pdf_path = tmp_path / "out" / "tags.pdf"
    assert main(["tags", "--ids", "0-6", "--out", str(pdf_path.parent)]) == 0
    content = pdf_path.read_bytes()
    page_sizes = re.findall(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", content)
    assert np.array(page_sizes, float) * 25.4 / 72 == pytest.approx(np.array([[210, 297]] * 3))
    assert main(["tags", "--out", str(pdf_path)]) == 2
    assert pdf_path.read_bytes() == content


def test_tags_command_rejects_invalid_size_and_ids(refused):
    assert "sizes are in metres" in refused("tags", "--size", "60")
    assert "0 to 586" in refused("tags", "--ids", "580-590")


@given(
    st.lists(st.integers(0, 586), min_size=1, unique=True), st.sampled_from([",", ", ", " ", ";"])
)
def test_parse_ids_round_trip(ids, separator):
    assert parse_ids(separator.join(map(str, ids))) == ids


def test_printed_board_recovers_focal_length(board_image):
    assert len(BoardFinder().find_corners(board_image).pixels) == 9 * 6
    fit, _ = calibrate_camera([render_views(board_image, ROTATIONS)])
    assert (fit.camera.fx, fit.camera.fy) == pytest.approx((500, 500), rel=0.01)


@pytest.mark.parametrize(("view_count", "message"), [(5, "tilt"), (2, "at least 5")])
def test_underconstrained_views_are_rejected(board_image, view_count, message):
    with pytest.raises(InputError, match=message):
        calibrate_camera([render_views(board_image, [(0, 0, 0)] * view_count)])


def test_real_chessboards_match_published_focal_length(data, tmp_path):
    directory = data / "tags" / "chessboard"
    assert main(["calibrate", "camera", str(directory), "--out", str(tmp_path)]) == 0
    camera = read_camera(tmp_path / "camera.yaml")
    expected = re.findall(r"f[xy] = ([\d.]+)", (directory / "calib.txt").read_text())
    assert [camera.fx, camera.fy] == pytest.approx(list(map(float, expected)), rel=0.01)


def get_homography_error_px(corners):
    homography, _ = cv2.findHomography(corners.lattice, corners.pixels)
    projected = cv2.perspectiveTransform(corners.lattice[None], homography)[0]
    return np.abs(projected - corners.pixels).max()


def test_corners_at_image_edge_are_skipped(cases, refused):
    path = cases / "board_at_edge.png"
    corners = BoardFinder().find_corners(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    assert get_homography_error_px(corners) < 0.3
    assert "at least 5" in refused("calibrate", "camera", path)


def test_edge_of_board_with_narrow_margin_is_not_taken_for_corners(cases):
    fit, _ = calibrate_camera([open_source(str(cases / "narrow_margin"))])
    assert (fit.camera.fx, fit.camera.fy) == pytest.approx((600, 600), rel=0.005)


@pytest.mark.parametrize(
    ("dictionary", "size", "marker_ratio", "is_legacy"),
    [
        (cv2.aruco.DICT_4X4_50, (11, 8), 0.75, True),
        (cv2.aruco.DICT_5X5_100, (12, 9), 0.7, False),
        (cv2.aruco.DICT_APRILTAG_36h11, (9, 7), 0.6, False),
    ],
)
def test_charuco_board_beyond_image_edges_recovers_focal_length(
    dictionary, size, marker_ratio, is_legacy
):
    markers = cv2.aruco.getPredefinedDictionary(dictionary)
    board = cv2.aruco.CharucoBoard(size, 1.0, marker_ratio, markers)
    board.setLegacyPattern(is_legacy)
    image = board.generateImage((200 * size[0] + 80, 200 * size[1] + 80), marginSize=40)
    fit, _ = calibrate_camera([render_views(image, ROTATIONS)])
    assert max(len(view.corners.pixels) for view in fit.views) < (size[0] - 1) * (size[1] - 1)
    assert (fit.camera.fx, fit.camera.fy) == pytest.approx((500, 500), rel=0.01)


def test_real_charuco_board_matches_opencv_detector(data):
    fit, _ = calibrate_camera([open_source(str(data / "tags" / "charuco"))])
    assert len(fit.views) == 17
    assert fit.camera.fx == pytest.approx(679, rel=0.01)


def test_four_rotated_tags_recover_camera_pose(make_arena_command, tracker_setup, tmp_path, capsys):
    assert main([*make_arena_command(REFERENCES), "--out", str(tmp_path)]) == 0
    pose = read_config(tmp_path / "config.yaml").load_setup().pose
    assert pose.origin == pytest.approx(tracker_setup.pose.origin, abs=0.002)
    assert pose.rotation == pytest.approx(tracker_setup.pose.rotation, abs=0.002)
    expected_references = [(tag_id, *position) for tag_id, position in REFERENCES.items()]
    assert np.array(pose.references) == pytest.approx(np.array(expected_references), abs=0.001)
    assert re.search(r"residual is 0\.\d\d mm", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (REFERENCES | {12: (0.5, 0.45)}, "residuals are"),
        (REFERENCES | {11: REFERENCES[12], 12: REFERENCES[11]}, "the reference positions"),
        ({tag_id: (x, -y) for tag_id, (x, y) in REFERENCES.items()}, "anticlockwise"),
        (REFERENCES | {14: (0, 0)}, "tag 14 is not in view"),
        ({tag_id: (tag_id, 0) for tag_id in REFERENCES}, "collinear"),
        ({10: (0, 0)}, "at least 4"),
    ],
)
def test_invalid_references_are_rejected(references, message, make_arena_command, refused):
    assert message in refused(*make_arena_command(references))
