"""Fitting the plant: drive it with real robots' logged speeds, and compare it with the camera."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ethobot_core.experiment.tracks import Track, wrap_angle
from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from towing_ctrl.analysis.metrics import Motion, compute_steady_speed, extract_load_motion
from towing_ctrl.calibration.dataset import LoggedTrial
from towing_ctrl.config import RATE_HZ, PlantSettings, TowingConfig
from towing_ctrl.rig import GRAVITY, compute_load_drag
from towing_ctrl.simulation.plant import advance_plant
from towing_ctrl.simulation.sensors import COUNTS_PER_RADIAN, read_sensors
from towing_ctrl.simulation.state import Load, Robot, make_initial_state

MOTION_CONSTANTS = ("motor_gain", "traction", "friction")
SENSOR_CONSTANTS = ("force_threshold", "force_half_scale", "angle_friction")
SLACK_COUNTS = 10

_SINGLE_ROBOT_TRACTION_MARGIN = 1.15
_SPEED_SCALE, _YAW_SCALE, _TRAVEL_SCALE = 0.03, 0.15, 0.03
"""The errors that have equal weight in the fit: relative speed, yaw in rad, relative travel."""


class ReplayResult(NamedTuple):
    """A real trial and its simulation, over the interval that the camera and all logs cover."""

    measured: Motion
    simulated: Motion
    travel_errors: Floats
    """The relative error of each robot's distance."""
    logged_counts: Floats
    counts: Floats
    """Force and potentiometer counts, by tick and robot."""

    @property
    def speed_error(self) -> float:
        """The relative error of the load's speed."""
        return compute_steady_speed(self.simulated) / compute_steady_speed(self.measured) - 1

    @property
    def yaw_error(self) -> float:
        """The RMS error of the load's yaw, in rad."""
        return float(
            np.sqrt(np.mean(wrap_angle(self.simulated.rotation - self.measured.rotation) ** 2))
        )


def replay_trial(trial: LoggedTrial, plant: PlantSettings) -> ReplayResult:
    """Simulate the logged speeds from the default start, with identical robots."""
    plant = dataclasses.replace(plant, motor_spread=0.0)
    time = np.arange(0, min(log.time[-1] for log in trial.logs), 1 / RATE_HZ)
    commands = np.zeros((len(time), len(trial.logs), 2))
    commands[:, :, 0] = np.transpose([log.sample_speed(time) for log in trial.logs])
    state = make_initial_state(dataclasses.replace(trial.config, plant=plant))
    x, yaw, counts = _simulate_commands(as_record(plant), *state, commands)

    motion = extract_load_motion(trial.measured)
    is_logged = motion.track.time <= time[-1]
    measured = Motion(motion.track[is_logged], motion.rotation[is_logged])
    sample_times = measured.track.time
    load_x, load_yaw = np.interp(sample_times, time, x[:, 0]), np.interp(sample_times, time, yaw)
    simulated = Motion(
        Track(sample_times, load_x, measured.track.y, measured.track.z, load_yaw), load_yaw
    )
    travel = []
    for index, track in enumerate(trial.robots, 1):
        ends = [track.time[0], min(track.time[-1], time[-1])]
        real = np.ptp(np.interp(ends, track.time, track.x))
        travel.append(np.ptp(np.interp(ends, time, x[:, index])) / real - 1)
    logged = [
        [np.interp(time, log.time, values) for values in (log.force_counts, log.pot_counts)]
        for log in trial.logs
    ]
    moving = time >= sample_times[0]
    return ReplayResult(
        measured,
        simulated,
        np.array(travel),
        np.transpose(logged, (2, 0, 1))[moving],
        counts[moving],
    )


def fit_plant(trials: Sequence[LoggedTrial], start: PlantSettings) -> PlantSettings:
    """Fit the motion constants to the camera, then the sensor constants to the learners' logs.

    The data determines only the ratio of load friction to robot traction, so `bar_drag` keeps its
    value from `start`.
    """
    plant = _optimize_constants(_compute_motion_cost, trials, start, MOTION_CONSTANTS)
    learners = [trial for trial in trials if not trial.is_stepping]
    return _optimize_constants(_compute_sensor_cost, learners, plant, SENSOR_CONSTANTS)


def _optimize_constants(
    cost: Callable[[Sequence[ReplayResult]], float],
    trials: Sequence[LoggedTrial],
    start: PlantSettings,
    names: Sequence[str],
) -> PlantSettings:
    def scale_constants(log_factors: Floats) -> PlantSettings:
        values = {
            n: getattr(start, n) * float(np.exp(x)) for n, x in zip(names, log_factors, strict=True)
        }
        return _enforce_min_traction(dataclasses.replace(start, **values))

    def compute_cost(log_factors: Floats) -> float:
        return cost([replay_trial(trial, scale_constants(log_factors)) for trial in trials])

    steps = np.diag([0.03 if name == "motor_gain" else 0.6 for name in names])
    simplex = np.vstack([np.zeros(len(names)), steps])
    options = {"initial_simplex": simplex, "xatol": 0.02, "fatol": 0.002, "maxfev": 100}
    return scale_constants(
        optimize.minimize(compute_cost, simplex[0], method="Nelder-Mead", options=options).x
    )


def _enforce_min_traction(plant: PlantSettings) -> PlantSettings:
    """Ensure that one robot can tow the load. The paper states this, but no trial shows it."""
    drag = compute_load_drag(TowingConfig(plant=plant))
    min_traction = _SINGLE_ROBOT_TRACTION_MARGIN * drag / (plant.robot_mass * GRAVITY)
    return dataclasses.replace(plant, traction=max(plant.traction, min_traction))


def _compute_motion_cost(replays: Sequence[ReplayResult]) -> float:
    errors = [
        (
            result.speed_error / _SPEED_SCALE,
            result.yaw_error / _YAW_SCALE,
            np.abs(result.travel_errors).mean() / _TRAVEL_SCALE,
        )
        for result in replays
    ]
    # The Cauchy loss is robust to trials with a robot fault that the plant does not model.
    return float(np.log1p(np.square(errors)).mean())


def _compute_sensor_cost(replays: Sequence[ReplayResult]) -> float:
    """Compare distributions, because millimetres decide which rope is slack at a given time."""
    logged = _summarize_counts([result.logged_counts for result in replays])
    simulated = _summarize_counts([result.counts for result in replays])
    return float(np.sum((simulated / logged - 1) ** 2))


def _summarize_counts(counts: Sequence[Floats]) -> Floats:
    """Return the fraction of slack readings, the 10th and 50th percentiles of the other readings,
    and the fraction of 2 s steps in which the potentiometer turned by less than 0.5°."""
    force = np.concatenate([trial[:, :, 0].ravel() for trial in counts])
    stride = round(2 * RATE_HZ)
    angle_steps = np.concatenate(
        [np.diff(trial[::stride, :, 1], axis=0).ravel() for trial in counts]
    )
    is_still = np.abs(angle_steps) < np.radians(0.5) * COUNTS_PER_RADIAN
    taut = force[force >= SLACK_COUNTS]
    return np.array([1 - len(taut) / len(force), *np.percentile(taut, [10, 50]), is_still.mean()])


@kernel
def _simulate_commands(
    plant: PlantSettings, load: Load, robots: Sequence[Robot], commands: Floats
) -> tuple[Floats, Floats, Floats]:
    x = np.empty((len(commands), len(robots) + 1))
    yaw = np.empty(len(commands))
    counts = np.empty((len(commands), len(robots), 2))
    for tick in range(len(commands)):
        x[tick, 0], yaw[tick] = load.x, load.yaw
        for index in range(len(robots)):
            x[tick, index + 1] = robots[index].x
            _, counts[tick, index, 0], counts[tick, index, 1] = read_sensors(
                plant, load, robots[index]
            )
        advance_plant(plant, load, robots, commands[tick], 1 / RATE_HZ)
    return x, yaw, counts
