"""The executables that `ros2 run ethobot_drivers` starts."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ethobot_core.errors import InputError
from ethobot_core.graph.standard_channels import (
    get_robot_name,
)
from ethobot_core.ros.standalone.executable import Executable
from ethobot_core.ros.standalone.request import (
    ExperimentChoice,
    NodeRequest,
    RobotChoice,
    select_robot,
)
from ethobot_core.settings import REQUIRED, setting
from ethobot_drivers.calibration.curves import read_calibration
from ethobot_drivers.rig.bindings import BoardBinding, bind_rig, make_base_binding
from ethobot_drivers.rig.config import Base, Board, CaptureSettings, Rig
from ethobot_drivers.safety.estop_latch import ESTOP_LATCHED_MESSAGE, EstopLatch
from ethobot_drivers.transport import use_udp_transport

if TYPE_CHECKING:
    from ethobot_drivers.nodes.driver_node import MotorDriverNode


@dataclasses.dataclass(frozen=True, kw_only=True)
class BoardParameters(RobotChoice):
    """The board node's parameters besides those of a rig file's board."""

    calibration: Path | None = setting(None, "output file of `ethobot calibrate force`")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CameraParameters(CaptureSettings):
    """The camera node's parameters. In a rig, the calibration gives the image size."""

    width: int = setting(REQUIRED, "image width", "px", 16, 16_384)
    height: int = setting(REQUIRED, "image height", "px", 16, 16_384)


def _create_board_nodes(request: NodeRequest) -> Iterator[Any]:
    from ethobot_drivers.nodes.board_node import BoardNode

    request.require_wall_clock()
    parameters, board = request.parse_section(BoardParameters), request.parse_section(Board)
    experiment = request.load_experiment()
    graph = experiment.graph(request.parse_config(experiment))
    robot = select_robot(graph, request.get_robot_number(parameters))
    rig = Rig(experiment=experiment.name, boards={robot: board})
    bindings = bind_rig(rig, graph, read_calibration(parameters.calibration), [robot])
    (binding,) = (binding for binding in bindings if isinstance(binding, BoardBinding))
    yield _monitor_estop_latch(BoardNode(binding, request.context), request)


def _create_base_nodes(request: NodeRequest) -> Iterator[Any]:
    from ethobot_drivers.nodes.mobile_base_node import MobileBaseNode

    request.require_wall_clock()
    base = request.parse_remaining(Base)
    robot = request.namespace.rpartition("/")[2] or get_robot_name(1)
    binding = make_base_binding(robot, base)
    yield _monitor_estop_latch(MobileBaseNode(binding, request.context), request)


def _create_camera_nodes(request: NodeRequest) -> Iterator[Any]:
    from ethobot_drivers.nodes.camera_node import CameraNode

    request.require_wall_clock()
    settings = request.parse_remaining(CameraParameters)
    if settings.device is None:
        raise InputError("device: null is not valid; expected a video device, such as /dev/video0")
    yield CameraNode(settings, (settings.width, settings.height), None, request.context)


def _monitor_estop_latch(driver: "MotorDriverNode", request: NodeRequest) -> "MotorDriverNode":
    """Keep the motors off while `ethobot stop` is latched on this computer."""
    latch = EstopLatch()

    def check_latch() -> None:
        if latch.is_set:
            driver.disable_motors(ESTOP_LATCHED_MESSAGE)

    request.periodic_checks.append(check_latch)
    return driver


BOARD_NODE = Executable(
    ("driver",), (ExperimentChoice, BoardParameters, Board), _create_board_nodes, use_udp_transport
)
BASE_NODE = Executable(("base",), (Base,), _create_base_nodes, use_udp_transport)
CAMERA_NODE = Executable(("camera",), (CameraParameters,), _create_camera_nodes)
