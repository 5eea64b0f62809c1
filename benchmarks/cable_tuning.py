"""Tunes the gains of `pd` for the lowest mean cost on scenarios like the standard suite's.

The scenarios come from a separate random stream, so `ethobot study cable` never tests on them.
"""

import dataclasses
import itertools

import numpy as np
from scipy.optimize import minimize

from ethobot_core.kernels.structured_arrays import as_record
from gfs_cable.config import CableConfig, PdSettings
from gfs_cable.controllers import pd
from gfs_cable.controllers.limiter import make_limiter
from gfs_cable.experiment import EXPERIMENT
from gfs_cable.report.study import TEAM_SIZES, TOPOLOGIES
from gfs_cable.training.batch import Batch

# Small teams are the most sensitive to the gains and the cheapest to simulate.
SCENARIO_COUNTS = dict(zip(TEAM_SIZES, (100, 30, 10, 5), strict=True))


def main() -> None:
    configs = [
        EXPERIMENT.config({"robots": team_size, "topology": topology, "plant.step": 0.0034})
        for team_size, topology in itertools.product(TEAM_SIZES, TOPOLOGIES)
        for _ in range(SCENARIO_COUNTS[team_size])
    ]
    weights = [1 / SCENARIO_COUNTS[config.team_size] for config in configs]
    batch, defaults = Batch(configs, np.random.default_rng([0, 2])), CableConfig()
    limiter = make_limiter(defaults.plant, defaults.limits, defaults.surge)

    def compute_cost(gains: tuple[float, ...]) -> float:
        params = as_record(pd.Params(PdSettings(*gains), limiter))
        return float(np.average(batch.run(pd.LAW, params).cost, weights=weights))

    grid = itertools.product((20.0, 25.0, 32.0), (12.0, 16.0, 20.0, 24.0), (0.02, 0.06))
    simplex = np.log(min(grid, key=compute_cost)) + 0.15 * np.eye(4, 3)
    result = minimize(
        lambda log_gains: compute_cost(np.exp(log_gains)),
        np.zeros(3),
        method="Nelder-Mead",
        options={"maxfev": 60, "initial_simplex": simplex},
    )
    for name, gains in (
        ("25 e + 20 v + 0.1", (25.0, 20.0, 0.1)),
        ("tuned", np.exp(result.x)),
        ("defaults", dataclasses.astuple(defaults.pd)),
    ):
        print(f"{name:18} gains {np.round(gains, 3)}  cost {compute_cost(gains):.4f} m s")


if __name__ == "__main__":
    main()
