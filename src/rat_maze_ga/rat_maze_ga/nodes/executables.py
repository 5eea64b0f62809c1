"""The executables that `ros2 run rat_maze_ga` starts."""

from ethobot_core.ros.standalone.experiment_executables import (
    make_controller_executable,
    make_plant_executable,
)
from rat_maze_ga.experiment import EXPERIMENT

CONTROLLER_NODE = make_controller_executable(EXPERIMENT, node_names=("controller", "sender"))
PLANT_NODE = make_plant_executable(EXPERIMENT)
