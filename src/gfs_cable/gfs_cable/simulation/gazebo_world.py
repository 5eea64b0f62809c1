"""The parameters of the cable rig's Gazebo world."""

from ethobot_core.graph.scene import World
from ethobot_core.io.serialization import to_builtins
from gfs_cable.config import CableConfig, PlantSettings
from gfs_cable.scenario import Scenario

_MAX_STEP_S = 0.0025


def make_gazebo_world(config: CableConfig, scenario: Scenario) -> World:
    """Return the world of one trial, with the same anchors and tensions as on `fast`."""
    names = ("anchors", "start", "tensions", "target")
    geometry = {name: getattr(scenario, name).tolist() for name in names}
    # The default step is for `fast`, and would slow Gazebo fivefold for no gain.
    step = config.plant.step if config.plant.step != PlantSettings().step else _MAX_STEP_S
    return World("cable", geometry | to_builtins(config.plant) | {"step": step})
