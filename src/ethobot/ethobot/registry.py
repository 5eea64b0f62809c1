"""Discovery of the installed experiments through entry points."""

from importlib import metadata
from typing import TYPE_CHECKING, Any

from ethobot_core.io.entry_points import ENTRY_POINT_GROUP, load_experiment_entry_point

if TYPE_CHECKING:
    from ethobot_core.experiment import Experiment


def list_experiments() -> list[str]:
    """Return the names of the installed experiments, without importing them."""
    return sorted(metadata.entry_points(group=ENTRY_POINT_GROUP).names)


def load_experiment(name: str) -> "Experiment[Any]":
    """Import an experiment.

    Args:
        name: Its entry point name, such as `towing`. Case is ignored.

    Returns:
        The experiment's definition.

    Raises:
        InputError: No such experiment is installed.
    """
    experiment: Experiment[Any] = load_experiment_entry_point(name)
    return experiment
