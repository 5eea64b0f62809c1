<?xml version="1.0"?>
<package format="3">
  <name>towing_ctrl</name>
  <version>0.1.0</version>
  <description>Ant-like collective towing</description>
  <maintainer email="maintainers@ethobot.invalid">The ethobot project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ethobot_core</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
    <!-- Modules that pip installs: from requirements/, or with an extra. -->
    <pip_module>matplotlib</pip_module>
    <pip_module>numba</pip_module>
    <pip_module>scipy</pip_module>
  </export>
</package>
