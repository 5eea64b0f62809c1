"""The baseline: a smoothed, direction-aware Markov chain, estimated from the animals' counts."""

import numpy as np

from ethobot_core.types import Floats
from rat_maze_ga.analysis.areas import AREAS_PER_ARM, NO_INDEX, ZONE_NAMES
from rat_maze_ga.analysis.reference_data import GroupSummary
from rat_maze_ga.analysis.transition_counts import AHEAD, EXIT_COUNT, NEXT_STATE, STATE_ZONE, TIME
from rat_maze_ga.controllers.policy import TURN_STEP_COUNT
from rat_maze_ga.controllers.stochastic import MAX_LOG_ODDS, STEP_S, TRAIT_OFFSET, WEIGHT_COUNT

IS_VALID_EXIT = NEXT_STATE != NO_INDEX

_PSEUDOCOUNT = 0.5
"""Visits added to each state, so that a state without an observed exit can be left."""
_MIN_PAUSES_PER_VISIT = 0.02
"""Applies to a state that the animals crossed faster than the robot can."""


def fit_markov_chain(animals: GroupSummary) -> Floats:
    """Return the weights with which the stochastic network equals the animals' Markov chain."""
    weights = np.zeros(WEIGHT_COUNT)
    weights[:TRAIT_OFFSET] = estimate_log_odds(animals.counts * animals.trial_count).ravel()
    return weights


def estimate_log_odds(counts: Floats) -> Floats:
    """Estimate the log odds of each exit against a one-step pause, indexed by [state, exit]."""
    exits = counts[:, :EXIT_COUNT]
    exit_totals = exits.sum(axis=1)
    # A move takes the robot a fixed number of steps. The remaining dwell time is pauses.
    moving_steps = exit_totals + TURN_STEP_COUNT * (exit_totals - exits[:, AHEAD])
    idle_steps = counts[:, TIME] / STEP_S - moving_steps
    pauses = np.maximum(idle_steps, _MIN_PAUSES_PER_VISIT * exit_totals)
    for zone in range(len(ZONE_NAMES)):
        rows = zone == STATE_ZONE
        if pauses[rows].any():
            # Preserve the zone's total time, by shortening pauses to offset the clamped states.
            pauses[rows] *= max(idle_steps[rows].sum() / pauses[rows].sum(), _MIN_PAUSES_PER_VISIT)
    choices = np.column_stack([exits, pauses])
    is_valid = np.column_stack([IS_VALID_EXIT, np.ones(len(exits))])
    # The prior pools the states with the same arm type and direction.
    pools = np.arange(len(exits)) // AREAS_PER_ARM
    prior = is_valid * (1 + np.array([choices[pools == pool].sum(axis=0) for pool in pools]))
    choices += _PSEUDOCOUNT * prior / prior[:, :EXIT_COUNT].sum(axis=1, keepdims=True)
    odds = np.where(IS_VALID_EXIT, choices[:, :EXIT_COUNT] / choices[:, EXIT_COUNT:], 1.0)
    return np.log(odds).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
