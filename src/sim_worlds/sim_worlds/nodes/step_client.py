"""Non-blocking step requests, sent through the bridge so that they follow the motor commands."""

from rclpy.node import Node
from std_msgs.msg import UInt32

from ethobot_core.ros.channel_node import RELIABLE_QOS
from sim_worlds.bridge_config import CONTROL_SERVICE, STEP_TOPIC


class TopicStepClient:
    """Requests physics steps through the built-in bridge."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(UInt32, STEP_TOPIC, RELIABLE_QOS)

    def is_ready(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def request_steps(self, step_count: int) -> None:
        self._publisher.publish(UInt32(data=step_count))


class ServiceStepClient:
    """Requests physics steps through `ros_gz_bridge`, which also installs the service type."""

    def __init__(self, node: Node) -> None:
        from ros_gz_interfaces.srv import ControlWorld

        self._client = node.create_client(ControlWorld, CONTROL_SERVICE)
        self._request = ControlWorld.Request()
        self._request.world_control.pause = True

    def is_ready(self) -> bool:
        return bool(self._client.service_is_ready())

    def request_steps(self, step_count: int) -> None:
        self._request.world_control.multi_step = step_count
        self._client.call_async(self._request)
