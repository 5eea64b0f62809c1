"""Compares the shipped model with the tuned PD on seeds 0 to 99, at the default step size."""

import dataclasses
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ethobot_core.analysis.statistics import get_column
from ethobot_core.study.executors import count_usable_cores
from ethobot_core.types import Row
from gfs_cable.analysis.metrics import score_trial
from gfs_cable.experiment import EXPERIMENT
from gfs_cable.report.study import TEAM_SIZES, TOPOLOGIES

SUITES: dict[str, tuple[Sequence[int], dict[str, Any]]] = {
    "standard": (TEAM_SIZES, {}),
    "50 and 100 robots": ((50, 100), {}),
    "reach 0.8 to 0.95": (TEAM_SIZES, {"reach": [0.8, 0.95]}),
    "camera": (TEAM_SIZES, {"sensor": {"noise": 0.001, "rate": 30, "delay": 1}}),
    "one of 5 cut": ((5,), {"failure.robot": 1}),
    "three times the size": ((3, 5), {"radius": 1.5, "plant.rest_length": 3, "limits.length": 4}),
}
UNTUNED_GAINS = {"distance_gain": 25, "speed_gain": 20, "bias": 0.1}


def run_suite(team_sizes: Sequence[int], keys: dict[str, Any]) -> list[Row]:
    teams = [
        EXPERIMENT.config({"robots": team_size, "topology": topology, **keys})
        for team_size, topology in itertools.product(team_sizes, TOPOLOGIES)
    ]
    configs = [dataclasses.replace(team, seed=seed) for team in teams for seed in range(100)]
    with ThreadPoolExecutor(count_usable_cores()) as executor:
        return list(executor.map(lambda config: score_trial(EXPERIMENT.simulate(config)), configs))


def format_summary(rows: Sequence[Row]) -> str:
    columns = ("arrived", "held", "cost", "robots")
    arrived, held, cost, sizes = (get_column(rows, name) for name in columns)
    by_size = ", ".join(f"{n:.0f}: {held[sizes == n].mean():.1%}" for n in sorted(set(sizes)))
    rates = f"arrived {arrived.mean():6.1%}  held {held.mean():6.1%} ({by_size})"
    return f"{rates}  cost {cost.mean():.4f}"


if __name__ == "__main__":
    for (name, (sizes, keys)), controller in itertools.product(SUITES.items(), ("fuzzy", "pd")):
        rows = run_suite(sizes, keys | {"controller": controller})
        print(f"{name:21} {controller:5}", format_summary(rows), flush=True)
    rows = run_suite(TEAM_SIZES, {"controller": "pd", "pd": UNTUNED_GAINS})
    print("standard, pd = 25 e + 20 v + 0.1:", format_summary(rows))
