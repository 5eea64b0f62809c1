import contextlib

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ethobot_core.errors import InputError, UnsupportedFileError
from ethobot_core.tracking_files import read_tracking_file

NAN = np.nan

DEEPLABCUT = """scorer,n,n,n,n,n,n,n,n,n
individuals,a,a,a,b,b,b,single,single,single
bodyparts,nose,nose,nose,nose,nose,nose,corner,corner,corner
coords,x,y,likelihood,x,y,likelihood,x,y,likelihood
0,1,2,0.9,5,6,0.9,0,0,1
1,3,4,0.1,,,,0,0,1
"""
SLEAP = """track,frame_idx,instance.score,head.x,head.y,head.score
one,3,0.5,1,2,0.9
two,3,0.5,7,8,0.9
,4,0.5,9,9,0.9
one,4,0.5,3,4,0.9
two,6,0.5,5,6,0.9
"""
LANGUAGES = {
    "English": ("Number of header lines:", "Trial time", "X center", "Y center", "s", "cm"),
    "German": ("Anzahl der Kopfzeilen:", "Versuchszeit", "X Mitte", "Y Mitte", "s", "cm"),
    "French": ("Lignes d'en-tête :", "Temps d'essai", "Centre X", "Centre Y", "s", "cm"),
    "Chinese": ("标题行数", "试验时间", "X中心", "Y中心", "秒", "cm"),
    "Russian": ("Строк заголовка:", "Время", "X центра", "Y центра", "сек", "cm"),
}


def make_ethovision_rows(language="English", diet="Control"):
    count, time, x, y, second, length = LANGUAGES[language]
    return [
        [count, 4],
        ["Diet", diet],
        [" "],
        [time, "Recording", x, y, "X nose", "Y nose", "In zone"],
        [second, second, *[length] * 4, ""],
        [0.5, 0, "-", "-", "-", "-", "-"],
        [0.54, 0.04, 1.5, -2.5, 3, 4, 1],
    ]


@pytest.fixture(scope="module")
def load_tracks(tmp_path_factory):
    path = tmp_path_factory.mktemp("tracks") / "track.csv"

    def load_tracks(text, encoding="utf-8", **options):
        path.write_text(text, encoding=encoding)
        return read_tracking_file(path, **options)

    return load_tracks


@pytest.mark.parametrize("language", LANGUAGES)
def test_ethovision_is_detected_in_any_language(load_tracks, language):
    rows = (
        ";".join(f'"{cell}"' for cell in row) + ";\r\n" for row in make_ethovision_rows(language)
    )
    file = load_tracks("".join(rows).replace(".", ","), "utf-16")
    track = file.tracks.of("animal")
    assert_array_equal([track.time, track.x, track.y], [[0.5, 0.54], [NAN, 1.5], [NAN, -2.5]])
    assert (file.program, file.metres_per_unit) == ("EthoVision", 0.01)
    assert file.get_keypoints("animal") == ["centre", "nose"]
    assert file.metadata["animal"] == {"Diet": "Control"}


def test_workbook_sheets_become_bodies(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Trial control", "no track"])
    for name in ("Arena 1", "Arena 10", "Arena 1 old"):
        sheet = book.create_sheet(name)
        for row in make_ethovision_rows(diet=name):
            sheet.append(row)
    book.save(tmp_path / "trial.xlsx")
    file = read_tracking_file(tmp_path / "trial.xlsx")
    assert (file.animals, file.skipped_sheets) == (["Arena 1", "Arena 10"], ("Arena 1 old",))
    assert file.metadata["Arena 10"]["Diet"] == "Arena 10"


def test_deeplabcut_drops_low_likelihood_samples_and_landmarks(load_tracks):
    file = load_tracks(DEEPLABCUT, fps=25)
    assert file.animals == ["a", "b"]
    assert_array_equal(file.tracks.of("a", "nose").time, [0, 0.04])
    assert_array_equal(file.tracks.of("a", "nose").x, [1, NAN])
    assert (
        file.low_likelihood_counts["a", "nose"],
        file.low_likelihood_counts["b", "nose"],
    ) == (1, 0)
    assert_array_equal(
        load_tracks(DEEPLABCUT, fps=25, min_likelihood=0).tracks.of("a", "nose").x, [1, 3]
    )


def test_sleap_tracks_share_one_time_axis(load_tracks):
    file = load_tracks(SLEAP, fps=10)
    assert (file.program, file.animals) == ("SLEAP", ["one", "two"])
    assert_allclose(file.tracks.of("two", "head").time, [0.3, 0.4, 0.5, 0.6])
    assert_array_equal(file.tracks.of("one", "head").x, [1, 3, NAN, NAN])
    assert_array_equal(file.tracks.of("two", "head").x, [7, NAN, NAN, 5])


@pytest.mark.parametrize(
    ("header", "time", "metres_per_unit"),
    [
        ("time,x,y", 2, None),
        ("t,X,Y", 2, None),
        ("Time (ms),x (mm),y (mm)", 0.002, 0.001),
        ("time_s,x_m,y_m", 2, 1.0),
        ("timestamp_ms,pos_x,pos_y", 0.002, None),
        ("Time [s],CenterX [cm],CenterY [cm]", 2, 0.01),
        ("Time,Centre position X,Centre position Y", 2, None),
        ("TIME,CENTRE POSITION X,CENTRE POSITION Y", 2, None),
        ("frame,x_px,y_px", 0.2, None),
    ],
)
def test_generic_table_accepts_common_headings(load_tracks, header, time, metres_per_unit):
    file = load_tracks(f"{header}\n0,1,2\n2,3,4\n", fps=10)
    track = file.tracks.of("animal")
    assert_allclose([track.time[1], track.x[1], track.y[1]], [time, 3, 4])
    assert file.metres_per_unit == metres_per_unit


def test_long_format_table_groups_by_body_and_keypoint(load_tracks):
    text = "time_s,body,keypoint,x_m,y_m,z_m\n0,a,nose,1,2,3\n1,a,nose,4,5,6\n0,b,tail,7,8,9\n"
    tracks = load_tracks(text).tracks
    assert (tracks.of("a", "nose").z.tolist(), tracks.of("b", "tail").x.tolist()) == ([3, 6], [7])


@pytest.mark.parametrize(
    ("text", "fps", "message"),
    [
        (DEEPLABCUT, None, "fps=30"),
        (SLEAP.replace("two", "one"), 10, "occurs twice for `one`"),
        ("time,x,y\n1,0,0\n0,0,0\n", None, "line 3.*earlier"),
        ("x,y\n1,0\n", None, "no column `time` or `frame`"),
        ("time,x (cm),y (mm)\n1,0,0\n", None, "mix units"),
        ("time (days),x,y\n1,0,0\n", None, "unknown unit"),
        ("frame,x,y\n0,0,0\n1,0,0\n999999999999,0,0\n", 10, "over the limit"),
        ("frame,x,y\n0.5,0,0\n", 10, "not a frame number"),
    ],
)
def test_malformed_file_error_names_the_cause(load_tracks, text, fps, message):
    with pytest.raises(InputError, match=message):
        load_tracks(text, fps=fps)


def test_non_utf8_file_name_is_rejected(tmp_path):
    (path := tmp_path / "M\udcfcller.csv").write_text("time,x,y\n0,1,2\n")
    with pytest.raises(InputError, match="not UTF-8"):
        read_tracking_file(path)


def test_animal_names_are_case_insensitive(load_tracks):
    file = load_tracks("animal,time,x,y\n#1a,0,1,2\n#1A,1,3,4\n#2,0,5,6\n")
    assert (file.animals, file.tracks.of("#1a").x.tolist()) == (["#1a", "#2"], [1, 3])


def test_table_without_coordinates_raises_unsupported_file_error(load_tracks):
    with pytest.raises(UnsupportedFileError):
        load_tracks("file,sex,max,day\na.csv,x,1,2\n")


@given(st.sampled_from([DEEPLABCUT, SLEAP]), st.data())
def test_corrupt_file_parses_or_raises_input_error(load_tracks, text, data):
    start = data.draw(st.integers(0, len(text)))
    length, noise = data.draw(st.integers(0, 60)), data.draw(st.text(',;"\n:x-1#', max_size=4))
    with contextlib.suppress(InputError):
        file = load_tracks(text[:start] + noise + text[start + length :], fps=10)
        assert all((np.diff(track.time) >= 0).all() for _, _, track in file.tracks)


def test_real_pose_files_match_pandas(data):
    path = next((data / "rats/mouse_pair_deeplabcut").glob("*DLC.csv"))
    expected = pd.read_csv(path, header=[0, 1, 2, 3], index_col=0).droplevel(0, axis=1)
    neck = expected.sort_index(axis=1)["juvenile", "neck"]
    track = read_tracking_file(path, 30).tracks.of("juvenile", "neck")
    assert_allclose(track.y, neck.y.where(neck.likelihood >= 0.6))

    path = data / "rats/single_rat_3d/keypoints_mm.csv"
    assert_allclose(
        read_tracking_file(path, 50).tracks.of("animal", "HipL").z, pd.read_csv(path).HipL_z
    )

    path = data / "rats/mouse_pair_sleap/mice_new.analysis.csv"
    expected = pd.read_csv(path).query("track == 'track_1'").dropna(subset="torso.x")
    track = read_tracking_file(path, 1).tracks.of("track_1", "torso").drop_missing()
    assert_allclose([track.time, track.x], [expected.frame_idx, expected["torso.x"]])


def test_real_anymaze_times_match_pandas(data):
    path = data / "maze/anymaze/EPM - Test 1.csv"
    expected = pd.to_timedelta(pd.read_csv(path).Time).dt.total_seconds()
    assert_allclose(read_tracking_file(path).tracks.of("animal").time, expected)
