<?xml version="1.0"?>
<package format="3">
  <name>rat_td</name>
  <version>0.1.0</version>
  <description>Two robotic rats that learn to interact</description>
  <maintainer email="maintainers@ethobot.invalid">The ethobot project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ethobot_core</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
