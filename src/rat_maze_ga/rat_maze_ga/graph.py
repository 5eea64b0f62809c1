"""The maze's graph: a plant, and a controller that subscribes only to the on-board sensors."""

import numpy as np

from ethobot_core.config.base import needs_direct_node
from ethobot_core.graph import Graph, NodeSpec
from ethobot_core.graph.controller import make_controller_spec
from ethobot_core.graph.standard_channels import make_drive_command
from rat_maze_ga import channels, rig
from rat_maze_ga.channels import CMD_VEL, CONTROLLER_INPUTS, INTERNALS, LOST_LIMIT, RAT, RAT_POSE
from rat_maze_ga.config import RATE_HZ, MazeConfig
from rat_maze_ga.controllers.policy import make_robot_settings
from rat_maze_ga.model import load_weights
from rat_maze_ga.nodes.controller_node import MazeController
from rat_maze_ga.nodes.genome_node import GenomeSender
from rat_maze_ga.nodes.plant_node import MazePlant
from rat_maze_ga.simulation.gazebo_world import make_gazebo_world


def build_graph(config: MazeConfig) -> Graph:
    """Describe the nodes, channels and safety limits of one trial."""
    command = make_drive_command(CMD_VEL, config.motion.max_speed, config.motion.max_turn_rate)
    weights = load_weights(config) if config.controller in config.CONTROLLERS else None
    inputs, senders = tuple(CONTROLLER_INPUTS), []
    if weights is not None and config.evolution.genome:
        genome = channels.make_genome_channel(len(weights))
        senders = [
            NodeSpec("/evolution/sender", GenomeSender, config.evolution, (RAT_POSE,), (genome,))
        ]
        # The robot gets the real weights only from the topic, as it did by radio in the paper.
        inputs, weights = (*CONTROLLER_INPUTS, genome), np.zeros_like(weights)
    settings = make_robot_settings(config, weights)
    controller = make_controller_spec(
        f"/{RAT}/controller", MazeController, settings, inputs, (command.request,), (INTERNALS,)
    )
    return Graph(
        rate_hz=RATE_HZ,
        duration=config.duration,
        plant=NodeSpec("/plant", MazePlant, config, (CMD_VEL,), (RAT_POSE, *CONTROLLER_INPUTS)),
        controllers=(*senders, controller),
        commands=(command,),
        watched=(RAT_POSE, *CONTROLLER_INPUTS),
        bodies=(rig.BODY,),
        arena=rig.make_arena(config.maze),
        barrier=rig.BARRIER,
        frames=channels.RANGE_FRAMES,
        limits=(() if needs_direct_node(config.get_robot_controller(1)) else (LOST_LIMIT,)),
        world=make_gazebo_world(config),
    )
