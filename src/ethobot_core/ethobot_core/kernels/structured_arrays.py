"""Conversion of dataclasses to NumPy records, which kernels read and write by field name.

Parameters and state are declared once, as a dataclass. A kernel is annotated with that dataclass
and receives its record.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ethobot_core.types import Floats

Data = TypeVar("Data")


def as_record(instance: Data) -> Data:
    """Copy the numbers, arrays and nested dataclasses of `instance` into a mutable record."""
    return as_records([instance])[0]


def as_records(instances: Sequence[Data]) -> Sequence[Data]:
    """Copy instances of one dataclass into a record array."""
    dtypes, rows = zip(*map(_unpack_instance, instances), strict=True)
    return cast(Sequence[Data], np.array(list(rows), _to_record_dtype(dtypes[0])).view(np.recarray))


def stack_records(items: Sequence[Any]) -> Any:
    """Copy records, or equal arrays of records, into one array with a new first axis."""
    stacked = np.empty((len(items), *np.shape(items[0])), np.asarray(items[0]).dtype)
    for index, item in enumerate(items):
        stacked[index] = item
    return stacked


def make_zeros_field(*shape: int) -> Any:
    """Declare a dataclass field that defaults to an array of zeros."""
    return dataclasses.field(default_factory=lambda: np.zeros(shape))


def make_nan_field(*shape: int) -> Any:
    """Declare a dataclass field that defaults to an array of NaN."""
    return dataclasses.field(default_factory=lambda: np.full(shape, np.nan))


class FloatFields:
    """Reads the float fields of a record as one vector, to publish a controller's state."""

    def __init__(self, record: Any) -> None:
        fields = dict(_iter_float_fields(record.dtype))
        self.names = tuple(fields)
        self._indices = np.array(list(fields.values()), dtype=np.intp)
        self._record = record

    def read(self) -> Floats:
        """Return the current values, in the order of `names`."""
        return np.frombuffer(self._record.tobytes(), dtype=np.float64)[self._indices]


class _RecordSchema(NamedTuple):
    field_indices: tuple[int, ...]
    """The dataclass fields that a record can store."""
    names: tuple[str, ...]
    formats: tuple[str, ...]
    compound_indices: tuple[int, ...]
    """The stored fields that are arrays or dataclasses, whose format depends on the value."""


def _unpack_instance(instance: Any) -> tuple[np.dtype[Any], tuple[Any, ...]]:
    """Return the dtype and values. This holds the GIL in every trial, so its steps are cached."""
    values = _make_field_getter(instance.__class__)(instance)
    schema = _make_schema(instance.__class__, tuple(map(type, values)))
    row = [values[index] for index in schema.field_indices]
    formats: list[Any] = list(schema.formats)
    for index in schema.compound_indices:
        if isinstance(value := row[index], np.ndarray):
            formats[index] = value.dtype, value.shape
        else:
            formats[index], row[index] = _unpack_instance(value)
    return _make_dtype(schema.names, tuple(formats)), tuple(row)


@functools.cache
def _make_field_getter(data_type: Any) -> Callable[[Any], tuple[Any, ...]]:
    names = [field.name for field in dataclasses.fields(data_type)]
    # With a single name, attrgetter would return a scalar instead of a tuple.
    return operator.attrgetter(*names, "__class__")


@functools.lru_cache(maxsize=1024)
def _make_schema(data_type: Any, value_types: tuple[type, ...]) -> _RecordSchema:
    fields, formats = dataclasses.fields(data_type), {}
    for index, (field, value_type) in enumerate(zip(fields, value_types, strict=False)):
        if issubclass(value_type, float | int):
            formats[index] = "f8" if issubclass(value_type, float) or field.type is float else "i8"
        elif issubclass(value_type, np.ndarray) or dataclasses.is_dataclass(value_type):
            formats[index] = ""
    names = tuple(fields[index].name for index in formats)
    compound = tuple(index for index, code in enumerate(formats.values()) if not code)
    return _RecordSchema(tuple(formats), names, tuple(formats.values()), compound)


@functools.lru_cache(maxsize=1024)
def _make_dtype(names: tuple[str, ...], formats: tuple[Any, ...]) -> np.dtype[Any]:
    return np.dtype(list(zip(names, formats, strict=True)), align=True)


@functools.lru_cache(maxsize=1024)
def _to_record_dtype(dtype: np.dtype[Any]) -> Any:
    return np.dtype((np.record, dtype))


def _iter_float_fields(dtype: Any) -> Iterator[tuple[str, int]]:
    for name, (field_type, byte_offset) in dtype.fields.items():
        if field_type.base == np.float64:
            first = byte_offset // field_type.base.itemsize
            for flat_index, index in enumerate(np.ndindex(field_type.shape), first):
                yield "_".join([name, *map(str, index)]), flat_index
