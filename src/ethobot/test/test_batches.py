"""Trials that share SIMD lanes, against the same trials alone."""

import dataclasses

import numpy as np
import pytest

from ethobot.registry import load_experiment
from ethobot_core.experiment.trial import TrialStoppedError

CASES = {
    "towing": ("towing", {"duration": 20}),
    "towing_goal": ("towing", {"controller": "stepping", "distance": 0.2}),
    "towing_contact": ("towing", {"max_speeds": [0.12, 0.001, 0.12], "duration": 30}),
    "cable": ("cable", {"duration": 2, "topology": "asymmetric", "sensor.noise": 0.001}),
    "cable_cut": ("cable", {"robots": 6, "duration": 2, "failure.robot": 1, "failure.time": 0.5}),
    "cable_violation": ("cable", {"controller": "pd", "duration": 2, "limits.speed": 8}),
}


@pytest.mark.parametrize(("name", "keys"), CASES.values(), ids=CASES)
def test_trial_does_not_depend_on_its_batch(name, keys):
    experiment = load_experiment(name)
    configs = [experiment.config({**keys, "seed": seed}) for seed in range(11)]
    for config, trial in zip(configs, experiment.compiled_batch(configs), strict=True):
        for topic, signal in experiment.compiled_trial(config).signals.items():
            np.testing.assert_array_equal(trial.signals[topic].values, signal.values, topic)


def test_guard_stop_in_batch_equals_that_of_single_trial():
    cable = load_experiment("cable")
    config = cable.config({"duration": 2, "limits.tension": 5})
    errors = []
    for simulate in (cable.simulate, cable.simulate_batch(config, range(8))):
        with pytest.raises(TrialStoppedError) as stop:
            simulate(dataclasses.replace(config, seed=3))
        errors.append(str(stop.value))
    assert errors[0] == errors[1]
