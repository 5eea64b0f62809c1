<?xml version="1.0"?>
<package format="3">
  <name>ethobot_drivers</name>
  <version>0.1.0</version>
  <description>Firmware and drivers for sensors, motors and cameras</description>
  <maintainer email="maintainers@ethobot.invalid">The ethobot project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ethobot_core</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-serial</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
