"""Factors to SI, by the spelling of a unit in a column heading."""

import math

METRES_PER_UNIT = {
    **dict.fromkeys(("m", "metres", "meters"), 1.0),
    **dict.fromkeys(("cm", "centimetres", "centimeters"), 0.01),
    **dict.fromkeys(("mm", "millimetres", "millimeters"), 0.001),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
}
SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 0.001),
    **dict.fromkeys(("us", "μs", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
RADIANS_PER_UNIT = {
    **dict.fromkeys(("rad", "radians"), 1.0),
    **dict.fromkeys(("deg", "degrees", "°"), math.pi / 180),
}
