"""The `fuzzy` controller: the paper's Mamdani system."""

import functools
from dataclasses import dataclass

from ethobot_core.graph.controller import ControlLaw
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.structured_arrays import as_record
from gfs_cable.controllers.limiter import Limiter, LimiterState, limit_voltage, make_limiter
from gfs_cable.controllers.observation import Observation
from gfs_cable.fuzzy.inference import Engine, infer_output, make_engine
from gfs_cable.fuzzy.rule_base import RuleBase
from gfs_cable.model import load_rule_base


@dataclass(frozen=True)
class Params:
    engine: Engine
    limiter: Limiter


@functools.lru_cache(maxsize=4)
def make_params(rule_base: RuleBase, limiter: Limiter) -> Params:
    """Return the record that `step` takes. It is cached, so callers must not modify it."""
    return as_record(Params(make_engine(rule_base), limiter))


@inline_kernel
def step(params: Params, state: LimiterState, observation: Observation, dt: float) -> float:
    """Return the voltage that the rule base infers, after the limiter."""
    distance_error, angle, speed_toward, speed_across = observation
    voltage = infer_output(params.engine, (distance_error, angle, speed_toward, speed_across))
    return limit_voltage(params.limiter, state, voltage, dt)


LAW = ControlLaw(
    step,
    make_state=lambda params, settings: LimiterState(),
    keys=("model", "plant", "limits", "surge"),
    make_params=lambda model, *limiter_values: make_params(
        load_rule_base(model), make_limiter(*limiter_values)
    ),
)
