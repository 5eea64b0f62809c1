<?xml version="1.0"?>
<package format="3">
  <name>tag_tracker</name>
  <version>0.1.0</version>
  <description>Overhead AprilTag tracking, and camera and arena calibration</description>
  <maintainer email="maintainers@ethobot.invalid">The ethobot project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>ethobot_core</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
    <!-- Modules that pip installs: from requirements/, or with an extra. -->
    <pip_module>av</pip_module>
    <pip_module>cv2</pip_module>
    <pip_module>matplotlib</pip_module>
    <pip_module>pupil_apriltags</pip_module>
    <pip_module>scipy</pip_module>
  </export>
</package>
