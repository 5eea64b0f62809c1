"""The relay node for a third-party mobile base."""

import time

import pytest
from geometry_msgs.msg import Twist, TwistStamped

from ethobot_core.graph import Channel
from ethobot_core.messages import ODOMETRY, TWIST
from ethobot_core.ros.channel_node import HEARTBEAT, ChannelNode
from ethobot_core.ros.domain import isolate_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_drivers.nodes.mobile_base_node import MobileBaseNode
from ethobot_drivers.rig.bindings import BaseBinding
from ethobot_drivers.rig.config import Base

CMD_VEL, ODOM = Channel("/robot/cmd_vel", TWIST), Channel("/robot/odom", ODOMETRY)
BASE_ODOM = Channel("/base/odom", ODOMETRY)
PERIOD_S = 0.02


@pytest.mark.parametrize("message_type", [Twist, TwistStamped])
def test_commands_are_forwarded_during_trial_and_zeroed_on_timeout(message_type):
    stamped = message_type is TwistStamped
    base = Base(command="/base/cmd_vel", stamped=stamped, timeout=0.3, odometry=BASE_ODOM.topic)
    twists, odometry, publishers = [], [], []

    def record_twist(message):
        twists.append(message.twist if stamped else message)

    def create_nodes(context):
        node = ChannelNode("/test", {}, context)
        node.create_subscription(message_type, base.command, record_twist, 100)
        node.subscribe_channel(ODOM, odometry.append)
        publishers.extend(map(node.create_channel_publisher, (HEARTBEAT, CMD_VEL, BASE_ODOM)))
        return [node, MobileBaseNode(BaseBinding("robot", base, CMD_VEL, ODOM), context)]

    def publish_inputs(duration_s, trial_id, is_running):
        messages = [trial_id, is_running, 0, 0], [0.1, 0.5], [0.09, 0.4]
        for _ in range(round(duration_s / PERIOD_S)):
            for publish, values in zip(publishers, messages, strict=True):
                publish(values)
            time.sleep(PERIOD_S)

    with isolate_domain(None), BackgroundExecutor(create_nodes):
        # Retry with new trials until discovery has completed.
        for trial_id in range(30):
            publish_inputs(0.2, trial_id, is_running=False)
            assert not twists
            publish_inputs(0.1, trial_id, is_running=True)
            if twists:
                break
        deadline = time.monotonic() + 10
        while twists[-1] != Twist() and time.monotonic() < deadline:
            time.sleep(PERIOD_S)
    assert (twists[0].linear.x, twists[0].angular.z) == (0.1, 0.5)
    assert twists[-1] == Twist()
    assert odometry[-1] == [0.09, 0.4]
