from dataclasses import make_dataclass
from pathlib import Path

import numpy as np

from ethobot_core.io.serialization import to_builtins, to_json_data


def test_nested_values_become_builtin_types():
    record = make_dataclass("Record", ["path", "counts"])(Path("a/b"), {1: (np.int64(2), np.inf)})
    converted = to_builtins(record)
    assert converted == {"path": "a/b", "counts": {"1": [2, np.inf]}}
    assert type(converted["counts"]["1"][0]) is int


def test_json_data_has_null_for_non_finite_floats_and_rounds_the_rest():
    assert to_json_data(np.array([[0.126, np.nan, -np.inf]]), digits=2) == [[0.13, None, None]]
