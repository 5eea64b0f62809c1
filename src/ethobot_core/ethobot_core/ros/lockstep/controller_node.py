"""The lock-step controller node."""

from rclpy.context import Context

from ethobot_core.errors import EthobotError
from ethobot_core.graph import Controller, Graph, NodeSpec
from ethobot_core.graph.gains import ControllerGains, get_fixed_parameters
from ethobot_core.ros.gain_server import GainServer
from ethobot_core.ros.lockstep.node import LockstepNode
from ethobot_core.types import Floats


class LockstepControllerNode(LockstepNode):
    """Steps a controller once per tick. Subscribes to nothing but its declared inputs."""

    def __init__(self, spec: NodeSpec[Controller], graph: Graph, context: Context) -> None:
        self._controller = spec.build()
        gains = ControllerGains(self._controller)
        super().__init__(spec.name, get_fixed_parameters(spec, gains), context, graph, spec.outputs)
        self._gain_server = GainServer(self, gains)
        self.subscribe_inputs(spec.inputs, self._step)

    def _step(self, tick: int, inputs: list[Floats]) -> None:
        self.is_stepping = True
        self._gain_server.update_logic(self._controller, self.graph.get_stamp_ns(tick))
        try:
            outputs = self._controller.step(tick / self.graph.rate_hz, inputs)
        except EthobotError as error:
            self.failure = error
            return
        self.is_stepping = False
        self.publish_outputs(tick, outputs)
