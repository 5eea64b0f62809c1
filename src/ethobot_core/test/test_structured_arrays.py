from dataclasses import dataclass, field

from ethobot_core.kernels.structured_arrays import FloatFields, as_records, make_zeros_field
from ethobot_core.types import Floats


@dataclass(slots=True)
class Inner:
    gain: float = 1


@dataclass
class Outer:
    count: int = 2
    name: str = "not stored"
    limit: float | None = None
    inner: Inner = field(default_factory=Inner)
    position: Floats = make_zeros_field(2)


def test_record_stores_numbers_arrays_and_dataclasses():
    first, second = as_records([Outer(), Outer(3, inner=Inner(0.5))])
    assert first.dtype.names == ("count", "inner", "position")
    assert (first.count, second.count, first.inner.gain, second.inner.gain) == (2, 3, 1, 0.5)
    second.position[1] = 4
    assert FloatFields(second).read().tolist() == [0, 4]
    assert as_records([Outer(limit=0.1)])[0].limit == 0.1
