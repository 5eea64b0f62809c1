<?xml version="1.0"?>
<package format="3">
  <name>sim_worlds</name>
  <version>0.1.0</version>
  <description>Gazebo worlds, and their bridge to ROS</description>
  <maintainer email="maintainers@ethobot.invalid">The ethobot project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ethobot_core</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros_gz_bridge</exec_depend>
  <exec_depend>ros_gz_interfaces</exec_depend>
  <exec_depend>ros_gz_sim</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
    <!-- Modules that pip installs: from requirements/, or with an extra. -->
    <pip_module>gz</pip_module>
  </export>
</package>
