import csv
import re

from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.io.csv_writer import write_rows


def test_formulas_are_escaped_and_nan_is_empty(tmp_path):
    rows = [{"source": "=1+1", "x": -0.5, "ok": True}, {"source": "a,b", "x": float("nan")}]
    write_rows(tmp_path / "rows.csv", rows)
    assert (tmp_path / "rows.csv").read_text() == 'source,x,ok\n\'=1+1,-0.5,true\n"a,b",,\n'


@given(st.text('=+-@;,"\t\r\na', min_size=1, max_size=8))
def test_no_separator_exposes_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("csv") / "rows.csv"
    write_rows(path, [{text: text}])
    with path.open(newline="") as file:
        (heading,), (cell,) = csv.reader(file)
    assert heading == cell
    assert not re.search(r"(^|[;\t\r\n])[=+\-@]", cell)
