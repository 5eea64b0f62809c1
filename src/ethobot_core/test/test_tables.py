import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.errors import InputError, UnsupportedFileError
from ethobot_core.io import spreadsheet
from ethobot_core.tables import read_sheet, read_sheets, read_table

COLUMNS = {"time": ("time",), "x": ("x", "center_x")}


@pytest.fixture(scope="module")
def load_table(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def load_table(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_sheet(path).find_table(COLUMNS)

    return load_table


@given(
    values=st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=12),
    dialect=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from(["", "Trial 3", "# a, comment"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_values_are_independent_of_separator_line_ending_and_encoding(
    load_table, values, dialect, line_end, title, encoding
):
    separator, decimal_mark = dialect
    rows = [
        f"{i}{separator}{repr(value).replace('.', decimal_mark)}" for i, value in enumerate(values)
    ]
    lines = [title, f"TIME (s){separator} Center X", *rows, ""]
    assert load_table(line_end.join(lines), encoding).parse_numbers("x").tolist() == values


def test_missing_value_markers_parse_as_nan(load_table):
    table = load_table("time,x\n0,\n1,-\n2,NaN\n3,#N/A\n4,2\n")
    np.testing.assert_array_equal(table.parse_numbers("x"), [np.nan] * 4 + [2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,x\n0,1\n\n1,abc\n", "line 4: `abc` in column `x` is not a number"),
        ("time,x\n0,inf\n", "not a number"),
        ("time;x\n0;1,5\n1;2.5\n", "mixes decimal commas"),
        ('time,x\n0,998\n1,"1,294"\n', "thousands separator"),
        ("time;x\n0;998\n1;1.294\n", "thousands separator"),
        ("time;x\n0,5;1.294\n1,5;1.301\n", "thousands separator"),
        ("time,x\n0,1,5\n", "more cells"),
        ("time,x,y\n0,1,2\n1,2", "truncated"),
        ("time,x\n", "no rows"),
        ("time,x,X\n0,1,2\n", "two columns"),
    ],
)
def test_malformed_table_error_names_the_cause(load_table, text, message):
    with pytest.raises(InputError, match=message):
        load_table(text).parse_numbers("x")


def test_unrelated_header_raises_unsupported_file_error(load_table):
    with pytest.raises(UnsupportedFileError):
        load_table("name,weight\na,1\n")


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["0:00:01.246", "1:02:03.5"], [1.246, 3723.5]),
        (["00:01,2", "75:00,0"], [1.2, 4500]),
        (["2025-01-16 23:59:59.5", "", "2025-01-17 00:00:00.5"], [86399.5, np.nan, 86400.5]),
        (["1.5", "2"], [1.5, 2]),
    ],
)
def test_clock_times_parse_as_seconds(load_table, cells, seconds):
    table = load_table("time;x\n" + "".join(f"{cell};1\n" for cell in cells))
    np.testing.assert_allclose(table.parse_seconds("time"), seconds)


def test_invalid_clock_time_error_names_the_line(load_table):
    with pytest.raises(InputError, match="line 3: `0:00:61`"):
        load_table("time,x\n0:00:01,1\n0:00:61,1\n").parse_seconds("time")


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in (["Title"], [], ["time", "x"], [datetime.time(0, 0, 1, 500_000), 1.23456789e-4]):
        sheet.append(row)
    sheet.append([datetime.time(0, 1, 2), "-"])
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_workbook_parses_like_delimited_text(workbook):
    assert [sheet.name for sheet in read_sheets(workbook)] == ["data"]
    table = read_sheet(workbook).find_table(COLUMNS)
    assert table.line_numbers.tolist() == [4, 5]
    np.testing.assert_allclose(table.parse_seconds("time"), [1.5, 62])
    np.testing.assert_allclose(table.parse_numbers("x"), [1.23456789e-4, np.nan], atol=1e-9)


def test_truncated_or_oversized_workbook_is_rejected(workbook, monkeypatch):
    monkeypatch.setattr(spreadsheet, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        read_sheet(workbook)
    workbook.write_bytes(workbook.read_bytes()[:-200])
    with pytest.raises(InputError, match="not a readable workbook"):
        read_sheet(workbook)


def test_oversized_grid_is_rejected_before_loading(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "time", "x"
    book.save(tmp_path / "book.xlsx")
    (tmp_path / "wide.csv").write_text("time,x" + "," * 10_000 + "\n" + "1,2\n" * 10_000)
    for name in ("book.xlsx", "wide.csv"):
        with pytest.raises(InputError, match="over the limit"):
            read_sheet(tmp_path / name)


def test_table_is_found_on_a_later_sheet(workbook):
    book = openpyxl.load_workbook(workbook)
    book.worksheets[0].append(["Notes"])
    book.save(workbook)
    assert read_table(workbook, COLUMNS).line_numbers.tolist() == [4, 5]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("rat,time,x\n#1,0,1\n# paused, 3, 4\n#2,0,2\n", [1, 2]),
        ("time,x\n0,1\n#1,5\n2,2\n", [1, 2]),
        ("rat,time,x\na,0,1\nb,1,2\n\nTotal,1,3\nMean,0.5,1.5\n,,\n", [1, 2]),
        ("strain,time,x\nWistar,0,1\nSD,0,2\nSD,1,3\n", [1, 2, 3]),
        ("time,x\n0.000,279.500\n0.040,300.000\n", [279.5, 300]),
    ],
)
def test_comment_and_summary_rows_are_skipped(load_table, text, values):
    assert load_table(text).parse_numbers("x").tolist() == values


def test_labels_ignore_case_and_unicode_normalization(load_table):
    table = load_table("time,x\n0,Témoin\n1,TE\u0301MOIN\n2,drug\n")
    assert table.get_labels("x").to_list() == ["Témoin", "Témoin", "drug"]


def test_unix_milliseconds_require_a_unit(load_table):
    with pytest.raises(InputError, match=r"time \(ms\)"):
        load_table("time,x\n1737025985520,1\n").parse_seconds("time")
    assert load_table("time (ms),x\n1737025985500,1\n").parse_seconds("time") == [1737025985.5]


@pytest.mark.parametrize("text", ["1,-2.5\n3,\n", "Clips\n\na;b;\n1;−2,5;\n\n3;n/a;\n"])
def test_matrix_parses_without_a_header(tmp_path, text):
    (tmp_path / "clips.csv").write_text(text, encoding="utf-8")
    values = read_sheet(tmp_path / "clips.csv").parse_matrix()
    np.testing.assert_array_equal(values, [[1, -2.5], [3, np.nan]])


@pytest.mark.parametrize(
    ("name", "encoding"), [("α", "utf-8"), ("€", "utf-8"), ("Größe", "cp1252"), ("控", "utf-16")]
)
def test_non_ascii_text_is_decoded(load_table, name, encoding):
    assert (
        load_table(f"time,x\na.csv,{name}\nb.csv,control\n", encoding).get_strings("x")[0] == name
    )
