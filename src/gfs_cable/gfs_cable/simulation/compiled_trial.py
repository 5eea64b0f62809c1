"""Runs the plant and the controllers of a trial in one compiled loop, without ROS."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.experiment.trial import Trial, make_trial_from_ticks
from ethobot_core.graph import compute_last_tick
from ethobot_core.graph.controller import CompiledTeam, load_team, make_controller_settings
from ethobot_core.kernels.borrow import borrow_arrays
from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.reference import KernelReference
from ethobot_core.kernels.structured_arrays import as_record, stack_records
from ethobot_core.messages import X, Y
from ethobot_core.types import Floats, Ints
from gfs_cable.channels import EFFECTOR_POSE, GROUND_TRUTH, TARGET_POSE, get_robot_channels
from gfs_cable.config import RATE_HZ, CableConfig
from gfs_cable.controllers import fuzzy
from gfs_cable.controllers.limiter import make_limiter
from gfs_cable.controllers.observation import MotionEstimate, make_observation, update_motion
from gfs_cable.controllers.user import make_user_interface
from gfs_cable.fuzzy.rule_base import RuleBase
from gfs_cable.scenario import Scenario
from gfs_cable.simulation import plant
from gfs_cable.simulation.sensors import Camera, make_camera, measure_position


class TrialLog(NamedTuple):
    """Signals by trial and tick. The last two have one column per robot."""

    poses: Floats
    ground_truth: Floats
    tensions: Floats
    voltages: Floats


class Rigs(NamedTuple):
    """The state of trials with equal team sizes, one row each."""

    params: Sequence[plant.PlantParams]
    effectors: Sequence[plant.Effector]
    teams: Any
    cameras: Sequence[Camera]
    motions: Sequence[MotionEstimate]
    last_ticks: Ints


def make_rigs(
    configs: Sequence[CableConfig], scenarios: Sequence[Scenario], camera_seeds: Sequence[int]
) -> Rigs:
    """Return the initial state of one trial per config."""
    effectors, teams = zip(*map(plant.make_initial_state, configs, scenarios), strict=True)
    sensors = zip(configs, scenarios, camera_seeds, strict=True)
    return Rigs(
        stack_records([plant.make_params(config) for config in configs]),
        stack_records(effectors),
        stack_records(teams),
        stack_records(
            [make_camera(c.sensor, scenario.start, seed) for c, scenario, seed in sensors]
        ),
        stack_records([as_record(MotionEstimate())] * len(configs)),
        np.array([compute_last_tick(config.duration, RATE_HZ) for config in configs]),
    )


def make_log(rigs: Rigs) -> TrialLog:
    """Allocate the signals, with as many ticks as the longest trial has."""
    trial_count, team_size = rigs.teams.shape
    widths = len(EFFECTOR_POSE.codec.names), len(GROUND_TRUTH.codec.names), team_size, team_size
    return TrialLog(*(np.zeros((trial_count, rigs.last_ticks.max() + 1, n)) for n in widths))


def run_compiled_trial(
    config: CableConfig, rule_base: RuleBase | None = None
) -> Trial[CableConfig]:
    """Simulate one trial. `rule_base` overrides the model of `fuzzy`."""
    return run_compiled_batch([config], rule_base)[0]


def run_compiled_batch(
    configs: Sequence[CableConfig], rule_base: RuleBase | None = None
) -> list[Trial[CableConfig]]:
    """Simulate trials that differ only in their seed, together and with the same results."""
    first, scenarios = configs[0], [config.make_scenario() for config in configs]
    rigs = make_rigs(configs, scenarios, [config.seed for config in configs])
    log = make_log(rigs)
    targets, time = np.zeros_like(log.poses), np.arange(log.poses.shape[1]) / RATE_HZ
    targets[..., :2] = [first.circle.compute_path(scenario.target, time) for scenario in scenarios]
    teams = list(map(_load_controllers, configs, scenarios))
    law, law_params, _ = teams[0]
    if rule_base is not None:
        law_params = fuzzy.make_params(
            rule_base, make_limiter(first.plant, first.limits, first.surge)
        )
    states = stack_records([team.states for team in teams])
    tick_counts = run_loop(rigs, law, law_params, states, targets, log)
    return [
        _make_trial(config, *(rows[index, : tick_counts[index]] for rows in (targets, *log)))
        for index, config in enumerate(configs)
    ]


def _load_controllers(config: CableConfig, scenario: Scenario) -> CompiledTeam:
    # The built-in laws use neither a robot's number nor its anchor, so one object serves all.
    robots = [make_controller_settings(config, 1, {})] * config.team_size
    if config.controller_file:
        anchors = enumerate(scenario.anchors.tolist(), 1)
        robots = [make_controller_settings(config, robot, {"anchor": xy}) for robot, xy in anchors]
    return load_team(robots, make_user_interface(config.limits.voltage))


def _make_trial(config: CableConfig, targets: Floats, *signals: Floats) -> Trial[CableConfig]:
    log = TrialLog(*signals)
    values = {EFFECTOR_POSE.topic: log.poses, TARGET_POSE.topic: targets}
    values[GROUND_TRUTH.topic] = log.ground_truth
    for index in range(config.team_size):
        channels = get_robot_channels(index + 1)
        values[channels.tension.topic] = log.tensions[:, index, None]
        values[channels.voltage.topic] = log.voltages[:, index, None]
    return make_trial_from_ticks(config, RATE_HZ, values)


@kernel
def run_loop(
    rigs: Rigs, law: KernelReference, law_params: Any, states: Any, targets: Floats, log: TrialLog
) -> Ints:
    """Run each trial to its last tick, or until a limit is exceeded. Return the tick counts."""
    all_params, effectors, teams, cameras, motions, last_ticks = borrow_arrays(rigs)
    poses, ground_truth, tensions, voltages = borrow_arrays(log)
    tick_counts, running = np.zeros(len(effectors), np.int64), np.arange(len(effectors))
    running_count = len(running)
    for tick in range(poses.shape[1]):
        candidate_count, running_count = running_count, 0
        for candidate in range(candidate_count):
            trial = running[candidate]
            params, effector, motion = all_params[trial], effectors[trial], motions[trial]
            x, y = measure_position(cameras[trial], effector)
            poses[trial, tick, X], poses[trial, tick, Y] = x, y
            for column, value in enumerate(plant.read_ground_truth(effector)):
                ground_truth[trial, tick, column] = value
            tick_counts[trial] += 1
            is_last = tick == last_ticks[trial] or plant.is_constraint_violated(params, effector)
            for index in range(teams.shape[1]):
                tension = plant.read_tension(params, effector, teams[trial, index])
                tensions[trial, tick, index] = tension
                is_last |= tension > params.limits.tension
            if is_last:
                continue
            # All robots receive the same positions, so their velocity estimates are identical.
            update_motion(motion, x, y, tick / RATE_HZ)
            target = targets[trial, tick, X], targets[trial, tick, Y]
            for index in range(teams.shape[1]):
                winch = teams[trial, index]
                observation = make_observation((winch.x, winch.y), motion, target)
                winch.voltage = law.call(law_params, states[trial, index], observation, 1 / RATE_HZ)
                voltages[trial, tick, index] = winch.voltage
            running[running_count], running_count = trial, running_count + 1
        plant.advance_plants(all_params, effectors, teams, running[:running_count])
    return tick_counts
