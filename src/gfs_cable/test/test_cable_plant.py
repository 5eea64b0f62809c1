"""The cable rig's physics, workspace and camera, checked against independent references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp, trapezoid
from scipy.spatial import ConvexHull

from gfs_cable.channels import CONSTRAINTS
from gfs_cable.experiment import EXPERIMENT
from gfs_cable.rig import Workspace
from gfs_cable.simulation.plant import (
    advance_plant,
    is_constraint_violated,
    make_initial_state,
    make_params,
    read_tension,
)
from gfs_cable.simulation.sensors import make_camera, measure_position


def make_rig(**keys):
    config = EXPERIMENT.config({"topology": "asymmetric", "robots": 4, "seed": 3, **keys})
    return config, make_params(config), *make_initial_state(config, config.make_scenario())


def get_state_vector(effector, winches):
    motion = [effector.x, effector.y, effector.vx, effector.vy]
    return np.concatenate([motion, winches.wound_length, winches.speed, winches.current])


def compute_cable_forces(plant, anchors, state):
    """Return each cable's tension and unit direction."""
    offsets = anchors - state[:2]
    distances = np.hypot(*offsets.T)
    wound_length, _, _ = state[4:].reshape(3, -1)
    stretch = distances + wound_length - plant.rest_length
    return plant.stiffness * np.maximum(stretch, 0), offsets / distances[:, None]


def test_integrator_converges_to_lsoda_at_second_order():
    voltages = np.array([[6.0, -3, -5, 1], [-4, -4, 2, 0], [3, 5, 4, -1]])
    config, _, effector, winches = make_rig()
    plant, anchors = config.plant, config.make_scenario().anchors
    min_tensions = []

    def compute_derivative(_, state, voltage):
        _, speed, current = state[4:].reshape(3, -1)
        tension, directions = compute_cable_forces(plant, anchors, state)
        min_tensions.append(tension.min())
        load_torque = tension * plant.spool_radius + plant.friction * speed
        return np.concatenate(
            [
                state[2:4],
                tension @ directions / plant.mass,
                plant.spool_radius * speed,
                (plant.torque_constant * current - load_torque) / plant.inertia,
                (voltage - plant.back_emf * speed - plant.resistance * current) / plant.inductance,
            ]
        )

    expected = get_state_vector(effector, winches)
    for voltage in voltages:
        expected = solve_ivp(
            compute_derivative, (0, 0.3), expected, "LSODA", args=[voltage], rtol=1e-10, atol=1e-12
        ).y[:, -1]
    errors = []
    for step in (0.002, 0.0005):
        _, params, effector, winches = make_rig(**{"plant.step": step})
        for voltage in np.repeat(voltages, 30, axis=0):
            winches.voltage = voltage
            advance_plant(params, effector, winches)
        errors.append(np.abs(get_state_vector(effector, winches) - expected))
    coarse_error, fine_error = errors
    assert min(min_tensions) == 0, "the test must include a slack cable"
    assert fine_error[:2].max() < 5e-6
    assert fine_error.max() < 1e-3
    assert coarse_error[:2].max() > 8 * fine_error[:2].max()


def test_electrical_work_equals_stored_energy_plus_losses():
    config, params, effector, winches = make_rig()
    plant, anchors = config.plant, config.make_scenario().anchors

    def compute_energy():
        tension, _ = compute_cable_forces(plant, anchors, get_state_vector(effector, winches))
        motors = plant.inertia * winches.speed**2 + plant.inductance * winches.current**2
        kinetic = plant.mass * (effector.vx**2 + effector.vy**2)
        return (kinetic + np.sum(motors + tension**2 / plant.stiffness)) / 2

    initial_energy, holding_voltage = compute_energy(), winches.voltage.copy()
    speeds, currents, work = [winches.speed.copy()], [winches.current.copy()], 0.0
    for tick in range(300):
        winches.voltage = holding_voltage + np.array([3, 1, 2, -1]) * np.sin(tick / 100) ** 2
        advance_plant(params, effector, winches)
        speeds.append(winches.speed.copy())
        currents.append(winches.current.copy())
        work += winches.voltage @ (currents[-1] + currents[-2]) / 2 * 0.01
    speed, current = np.array(speeds), np.array(currents)
    # In a gearmotor's data sheet, K_e exceeds K_T by the gearbox loss.
    gearbox_loss = (plant.back_emf - plant.torque_constant) * speed * current
    power_loss = plant.resistance * current**2 + plant.friction * speed**2 + gearbox_loss
    stored = compute_energy() - initial_energy
    assert stored > 0.1 * work
    assert work == pytest.approx(stored + trapezoid(power_loss, dx=0.01, axis=0).sum(), rel=0.01)


def test_integrator_adds_no_damping():
    locked_spools = {"inertia": 10, "friction": 10}
    _, params, effector, winches = make_rig(topology="symmetric", plant=locked_spools)
    effector.vx = 0.01
    speeds = []
    for _ in range(2000):
        advance_plant(params, effector, winches)
        speeds.append(effector.vx)
        winches.wound_length = 0.525
    assert max(speeds[-200:]) == pytest.approx(0.01, rel=0.01)


@given(st.integers(0, 10**6), st.sampled_from([3, 4, 10, 25]))
def test_initial_state_is_a_taut_equilibrium(seed, team_size):
    config, params, effector, winches = make_rig(seed=seed, robots=team_size)
    initial_state = get_state_vector(effector, winches)
    for _ in range(20):
        advance_plant(params, effector, winches)
    assert get_state_vector(effector, winches) == pytest.approx(initial_state, abs=1e-8)
    tensions = [read_tension(params, effector, winch) for winch in winches]
    assert min(tensions) > 0
    assert np.mean(tensions) == pytest.approx(config.plant.pretension)


@pytest.mark.parametrize(
    ("limits", "voltage", "expected"),
    [
        ({}, 12, "torque"),
        ({"torque": 9}, -12, "speed"),
        ({"torque": 9, "length": 1.1}, 6, "length"),
    ],
)
def test_constraint_violation_is_detected(limits, voltage, expected):
    config, params, effector, winches = make_rig(limits=limits)
    winches.voltage = voltage
    while not is_constraint_violated(params, effector) and effector.tick < 200:
        advance_plant(params, effector, winches)
    peaks = {name: effector[f"peak_{name}"] for name in CONSTRAINTS}
    assert [name for name in peaks if peaks[name] >= getattr(config.limits, name)] == [expected]


@given(st.integers(0, 10**6), st.integers(3, 30))
def test_workspace_matches_qhull(seed, count):
    rng = np.random.default_rng(seed)
    points = np.concatenate([rng.normal(size=(count, 2)), np.eye(2), [[0, 0]]]) + 50
    workspace, hull = Workspace(points), ConvexHull(points)
    assert sorted(workspace.corners.tolist()) == sorted(points[hull.vertices].tolist())
    probe, edge_point = rng.normal(size=2) + 50, workspace.compute_point(1, seed)
    assert workspace.compute_clearance(probe) == pytest.approx(-max(hull.equations @ [*probe, 1]))
    assert workspace.compute_clearance(edge_point) == pytest.approx(0, abs=1e-9)


def test_centroid_is_area_weighted():
    anchors = [(0, 0), (2, 0), (2, 1), (0, 1), (0, 0.2), (0, 0.4), (0.1, 0.5)]
    assert Workspace(anchors).centroid == pytest.approx([1, 0.5])


def test_camera_has_configured_rate_delay_and_noise():
    config, _, effector, _ = make_rig(sensor={"rate": 30, "delay": 1, "noise": 0.001})
    camera = make_camera(config.sensor, np.zeros(2), 0)
    effector.vx, effector.y = 1.0, 0.0
    positions = []
    for tick in range(3000):
        effector.tick, effector.x = tick, tick / 100
        positions.append(measure_position(camera, effector))
    frames = np.unique(positions[4:], axis=0)
    assert len(frames) == 899
    noise = frames - [(index / 30, 0) for index in range(899)]
    assert np.std(noise, axis=0) == pytest.approx(0.001, rel=0.1)
    latency = np.arange(3000) / 100 - np.array(positions)[:, 0]
    assert latency.mean() == pytest.approx(0.05, abs=0.002)
