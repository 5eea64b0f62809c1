"""Kinematics, behaviour labels and metrics of robot and animal tracks."""
