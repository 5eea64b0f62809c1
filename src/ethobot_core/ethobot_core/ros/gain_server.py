"""A controller's gains as ROS parameters that `ros2 param set` can change during a trial."""

import math
from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterNotDeclaredException
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState

from ethobot_core.errors import InputError
from ethobot_core.graph import Controller
from ethobot_core.graph.gains import ControllerGains, Gain, get_gains_topic
from ethobot_core.messages import numbers
from ethobot_core.ros.channel_node import LATCHED_QOS, ChannelNode, set_stamp


class GainServer:
    """Validates changes of a node's gains, applies them between steps and publishes them."""

    def __init__(self, node: ChannelNode, gains: ControllerGains) -> None:
        self._node, self._gains = node, gains
        self._changed: dict[str, float] = {}
        """The latest value of each gain that has been set since the node started."""
        self._applied: dict[str, float] = {}
        self._published: dict[str, float] = {}
        if not gains.initial:
            return
        declarations = [
            (key, gain.value, _describe_gain(gain)) for key, gain in gains.initial.items()
        ]
        node.declare_parameters("", declarations, ignore_override=True)
        node.add_pre_set_parameters_callback(self._prepare_parameters)
        node.add_on_set_parameters_callback(self._validate_parameters)
        node.add_post_set_parameters_callback(self._store_parameters)
        topic = get_gains_topic(node.graph_name)
        self._publisher = node.create_publisher(JointState, topic, LATCHED_QOS)

    def update_logic(self, logic: Controller, stamp_ns: int, *, is_dry_run: bool = False) -> None:
        """Apply the changes before the step of `logic` at `stamp_ns`, and publish them with it."""
        if logic is not self._gains.logic:
            self._gains, self._applied, self._published = ControllerGains(logic), {}, {}
        if self._applied != self._changed:
            self._gains.set_values(dict(self._changed.items() - self._applied.items()))
            self._applied = self._changed.copy()
        if self._published != self._changed and not is_dry_run:
            message = JointState()
            set_stamp(message.header.stamp, stamp_ns)
            numbers(*self._changed).encode(message, list(map(float, self._changed.values())))
            self._publisher.publish(message)
            self._published = self._changed.copy()

    def _prepare_parameters(self, parameters: Sequence[Parameter]) -> list[Parameter]:
        for parameter in parameters:
            if not self._node.has_parameter(parameter.name):
                # The parameter service turns this into a refusal. Its own reason names nothing.
                gains = ", ".join(self._gains.initial)
                raise ParameterNotDeclaredException(f"{parameter.name}; the gains are {gains}")
        # Accept `2` for `2.0`: the command line infers a parameter's type from its spelling.
        return [
            Parameter(parameter.name, value=float(parameter.value))
            if type(parameter.value) is int
            and (gain := self._gains.initial.get(parameter.name))
            and isinstance(gain.value, float)
            else parameter
            for parameter in parameters
        ]

    def _validate_parameters(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        try:
            self._parse_gains(parameters)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _store_parameters(self, parameters: Sequence[Parameter]) -> None:
        for key, value in self._parse_gains(parameters).items():
            self._changed[key] = value
            self._node.get_logger().info(f"{key} is now {value}")

    def _parse_gains(self, parameters: Sequence[Parameter]) -> dict[str, float]:
        return {
            parameter.name: self._gains.parse_value(parameter.name, parameter.value)
            for parameter in parameters
            if parameter.name in self._gains.initial
        }


def _describe_gain(gain: Gain) -> Any:
    annotation, constraints = gain.declaration
    descriptor = ParameterDescriptor(
        description=constraints.doc,
        additional_constraints=constraints.describe_values(annotation),
        dynamic_typing=not isinstance(gain.value, annotation),
    )
    if annotation is float and math.isfinite(constraints.high - constraints.low):
        low, high = float(constraints.low), float(constraints.high)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
