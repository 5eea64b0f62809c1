"""Your own ROS node as the towing controller, behind the guard.

    ethobot run towing --set controller=external --set 'max_speeds=[0.04,0.12]' --set domain=42
    ROS_DOMAIN_ID=42 ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST python examples/external_node.py 2

Publish one request for each reading. A simulation waits for that request before its next tick.
"""

import contextlib
import sys

import rclpy
from geometry_msgs.msg import TwistStamped, WrenchStamped
from rclpy.executors import ExternalShutdownException


def add_robot_controller(node, robot):
    publisher = node.create_publisher(TwistStamped, f"/robot_{robot}/cmd_vel_request", 10)

    def handle_reading(reading):
        request = TwistStamped()
        request.header.stamp = reading.header.stamp
        request.twist.linear.x = 0.04 - 0.005 * reading.wrench.force.x
        publisher.publish(request)

    node.create_subscription(WrenchStamped, f"/robot_{robot}/rope_force", handle_reading, 10)


rclpy.init()
my_node = rclpy.create_node("my_controller")
for number in range(1, int(sys.argv[1]) + 1):
    add_robot_controller(my_node, number)
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(my_node)
