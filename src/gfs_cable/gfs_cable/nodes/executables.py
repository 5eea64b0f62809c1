"""The executables that `ros2 run gfs_cable` starts."""

from ethobot_core.ros.standalone.experiment_executables import (
    make_controller_executable,
    make_plant_executable,
)
from gfs_cable.experiment import EXPERIMENT

CONTROLLER_NODE = make_controller_executable(EXPERIMENT, node_names=("controller", "source"))
PLANT_NODE = make_plant_executable(EXPERIMENT)
