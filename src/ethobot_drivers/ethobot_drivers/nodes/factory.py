"""Creation of driver nodes from a rig's bindings."""

from collections.abc import Sequence

from rclpy.context import Context

from ethobot_drivers.nodes.board_node import BoardNode
from ethobot_drivers.nodes.driver_node import DriverNode
from ethobot_drivers.nodes.mobile_base_node import BaseMonitorNode, MobileBaseNode
from ethobot_drivers.nodes.source_node import SourceNode
from ethobot_drivers.rig.bindings import BoardBinding, DriverBinding
from ethobot_drivers.rig.sources import SourceBinding


def create_driver_nodes(bindings: Sequence[DriverBinding], context: Context) -> list[DriverNode]:
    """Create one node per board, mobile base or group of sources."""
    return [_create_driver_node(binding, context) for binding in bindings]


def _create_driver_node(binding: DriverBinding, context: Context) -> DriverNode:
    if isinstance(binding, BoardBinding):
        return BoardNode(binding, context)
    if isinstance(binding, SourceBinding):
        return SourceNode(binding, context)
    return (BaseMonitorNode if binding.is_monitor else MobileBaseNode)(binding, context)
