<?xml version="1.0"?>
<package format="3">
  <name>ethobot</name>
  <version>0.1.0</version>
  <description>The ethobot command line, bring-up and launch files</description>
  <maintainer email="maintainers@ethobot.invalid">The ethobot project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>ethobot_core</exec_depend>
  <exec_depend>ethobot_drivers</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>gfs_cable</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rat_maze_ga</exec_depend>
  <exec_depend>rat_td</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sim_worlds</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tag_tracker</exec_depend>
  <exec_depend>towing_ctrl</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
    <!-- Modules that pip installs: from requirements/, or with an extra. -->
    <pip_module>gymnasium</pip_module>
    <pip_module>pettingzoo</pip_module>
    <pip_module>polars</pip_module>
  </export>
</package>
