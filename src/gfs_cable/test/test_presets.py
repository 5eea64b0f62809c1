"""The cable training presets and their checkpoint identity."""

import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ethobot_core.evolution import evolve
from gfs_cable.config import CableConfig, LimitSettings
from gfs_cable.experiment import EXPERIMENT
from gfs_cable.training import identity
from gfs_cable.training.presets import make_training_plan

# As release 0.1.0 hashed it into its checkpoints.
STORED_PAPER_IDENTITY = (
    "((PlantSettings(mass=1.0, stiffness=200.0, rest_length=1.0, pretension=5.0, "
    "spool_radius=0.02, inertia=0.002, friction=0.0036, resistance=2.18, inductance=0.002, "
    "torque_constant=0.375, back_emf=0.552, step=0.0005), Limits(length=2.0, speed=20.42, "
    "torque=1.6, voltage=10.0, tension=80.0), SensorSettings(noise=0.0, rate=100.0, delay=0), "
    "0.5, 7.5), TrainingSettings(preset='paper', population=None, generations=None, "
    "scenarios=None, defuzzifier='mom'), (Lesson(scenarios=1, weight=1.0, changes={'robots': 5, "
    "'duration': 20.0, 'reach': (0.0, 0.8), 'topology': 'symmetric', 'surge': None}, "
    "detour=0.0),))"
)


def make_small_plan(preset, **keys):
    training = {"preset": preset, "population": 12, "generations": 6, "scenarios": 4, **keys}
    return make_training_plan(EXPERIMENT.config({"training": training}))


@pytest.mark.parametrize("preset", ["robust", "paper"])
def test_result_is_identical_on_threads_and_after_pickling(preset):
    plan = make_small_plan(preset)
    serial = evolve(plan.problem, plan.search, 0)
    with ThreadPoolExecutor(3) as executor:
        parallel = evolve(pickle.loads(pickle.dumps(plan.problem)), plan.search, 0, executor)
    assert parallel.history == serial.history
    assert np.array_equal(parallel.genome, serial.genome)


def test_paper_preset_improves_random_rule_bases():
    plan = make_small_plan("paper", population=40, generations=12, scenarios=3)
    history = evolve(plan.problem, plan.search, 0).history
    assert history[-1].best < history[0].best / 2
    assert history[-1].validation < history[0].validation / 1.5


def test_paper_identity_matches_stored_checkpoints():
    plan = make_training_plan(EXPERIMENT.config({"training.preset": "paper"}))
    assert plan.problem.identity == STORED_PAPER_IDENTITY


def test_added_config_key_changes_identity_only_if_set(monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class ExtendedLimits(LimitSettings):
        power: float = 50.0

    formats = identity._SECTION_FORMATS
    monkeypatch.setitem(formats, ExtendedLimits, formats[LimitSettings])
    original, extended, changed = (
        identity.format_identity(CableConfig(limits=limits), ())
        for limits in (LimitSettings(), ExtendedLimits(), ExtendedLimits(power=20.0))
    )
    assert original == extended != changed
