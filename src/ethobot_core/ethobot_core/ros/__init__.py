"""The rclpy nodes that run a graph. No other subpackage of ethobot_core imports rclpy."""
