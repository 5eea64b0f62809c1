"""Discovery of the installed Gazebo and ROS bridge."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from ethobot_core.errors import RunError
from sim_worlds.bridge_config import CONTROL_SERVICE

_INSTALL_HINT = (
    "Run `make gazebo` and then use `.gazebo/bin/ethobot`, or with ROS 2 installed, "
    "`sudo apt install ros-jazzy-ros-gz`"
)


class GazeboInstallation(NamedTuple):
    """The paths of the executables. Without `ros_gz_bridge`, the built-in bridge is used."""

    gz: Path
    ros_gz_bridge: Path | None

    @property
    def environment(self) -> dict[str, str]:
        """The additional environment variables that Gazebo needs."""
        # The start-up hook of the ROS wheels would crash Gazebo's embedded Python.
        variables = {"_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1"}
        ogre_directory = self.gz.parents[1] / "lib" / "OGRE-Next"
        if ogre_directory.is_dir():
            # `conda activate` would set these, but the environment may not be activated.
            variables["PATH"] = os.pathsep.join([str(self.gz.parent), *os.get_exec_path()])
            variables["OGRE2_RESOURCE_PATH"] = str(ogre_directory)
        return variables

    def build_bridge_command(self, config_file: str, period_ns: int, namespace: str) -> list[str]:
        """Return the command line that bridges `config_file` and the world's step requests."""
        ros_arguments = [
            "--ros-args",
            "--disable-external-lib-logs",
            "-r",
            f"__ns:={namespace or '/'}",
        ]
        if self.ros_gz_bridge is None:
            module = "sim_worlds.nodes.bridge"
            return [sys.executable, "-P", "-m", module, config_file, str(period_ns), *ros_arguments]
        service = f"{CONTROL_SERVICE}@ros_gz_interfaces/srv/ControlWorld"
        ros_arguments += ["-r", f"{CONTROL_SERVICE}:={namespace}{CONTROL_SERVICE}"]
        parameters = ["-p", f"config_file:={config_file}", "-p", "subscription_heartbeat:=250"]
        return [str(self.ros_gz_bridge), service, *ros_arguments, *parameters]


def find_installation() -> GazeboInstallation:
    """Find `gz` in this Python's prefix or on PATH. Raise `RunError` without it or a bridge."""
    search_path = os.pathsep.join([str(Path(sys.prefix) / "bin"), *os.get_exec_path()])
    if not (gz := shutil.which("gz", path=search_path)):
        raise RunError(f"Gazebo is not installed: `gz` is not on PATH. {_INSTALL_HINT}")
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    candidates = (Path(prefix) / "lib/ros_gz_bridge/parameter_bridge" for prefix in prefixes)
    bridge = next(filter(Path.is_file, candidates), None)
    if bridge is None and not all(map(importlib.util.find_spec, ("gz", "gz.transport14"))):
        raise RunError(f"found {gz}, but neither ros_gz_bridge nor gz.transport14. {_INSTALL_HINT}")
    return GazeboInstallation(Path(gz).absolute(), bridge)
