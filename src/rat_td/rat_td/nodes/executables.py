"""The executables that `ros2 run rat_td` starts."""

from ethobot_core.ros.standalone.experiment_executables import (
    make_controller_executable,
    make_plant_executable,
)
from rat_td.experiment import EXPERIMENT

CONTROLLER_NODE = make_controller_executable(
    EXPERIMENT, node_names=("controller", "policy", "motion", "replay")
)
PLANT_NODE = make_plant_executable(EXPERIMENT)
