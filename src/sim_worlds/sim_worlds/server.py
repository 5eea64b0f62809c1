"""Start and stop a Gazebo server, its ROS bridge and its window."""

import contextlib
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from ethobot_core.processes import ChildProcess, spawn_process
from sim_worlds.installation import GazeboInstallation
from sim_worlds.world import BRIDGE_FILE, WORLD_FILE, GazeboWorld


def start_gazebo(
    world: GazeboWorld,
    installation: GazeboInstallation,
    world_directory: Path,
    namespace: str,
    cleanup: contextlib.ExitStack,
) -> list[ChildProcess]:
    """Write `world`, and start it paused.

    Args:
        world: The world to simulate.
        installation: The executables to use.
        world_directory: A new, absolute directory for the world's files and the logs.
        namespace: The team's namespace, for the bridged topics.
        cleanup: Stops the processes when it closes.

    Returns:
        The server and the bridge, whose exit is a failure.
    """
    world.write_files(world_directory)

    def spawn_logged(name: str, command: Sequence[str], env: Mapping[str, str]) -> ChildProcess:
        log_path = world_directory / f"{name.lower()}.log"
        return spawn_process(name, command, cwd=world_directory, env=env, log_path=log_path)

    gz_sim = [str(installation.gz), "sim", "-v", "1"]
    gz_env = installation.environment | {"GZ_SIM_RESOURCE_PATH": str(world_directory)}
    server = spawn_logged("Gazebo", [*gz_sim, "-s", "--headless-rendering", WORLD_FILE], gz_env)
    cleanup.callback(server.stop)
    bridge_command = installation.build_bridge_command(BRIDGE_FILE, world.period_ns, namespace)
    bridge = spawn_logged("Bridge", bridge_command, {})
    # SIGKILL would leak the bridge's shared memory.
    cleanup.callback(bridge.stop, signal.SIGINT)
    if world.config.gui:
        # Closing the window does not end the trial, so it is not monitored.
        cleanup.callback(spawn_logged("Window", [*gz_sim, "-g"], gz_env).stop)
    return [server, bridge]
