<?xml version="1.0"?>
<package format="3">
  <name>ethobot_core</name>
  <version>0.1.0</version>
  <description>What ethobot's packages share: config, lock-step, guard, bags, studies and reports</description>
  <maintainer email="maintainers@ethobot.invalid">The ethobot project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rmw_fastrtps_cpp</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
    <!-- Modules that pip installs: from requirements/, or with an extra. -->
    <pip_module>av</pip_module>
    <pip_module>charset_normalizer</pip_module>
    <pip_module>cloudpickle</pip_module>
    <pip_module>cmaes</pip_module>
    <pip_module>cv2</pip_module>
    <pip_module>cycler</pip_module>
    <pip_module>distributed</pip_module>
    <pip_module>fastexcel</pip_module>
    <pip_module>llvmlite</pip_module>
    <pip_module>lz4</pip_module>
    <pip_module>markupsafe</pip_module>
    <pip_module>matplotlib</pip_module>
    <pip_module>mcap</pip_module>
    <pip_module>numba</pip_module>
    <pip_module>onnxruntime</pip_module>
    <pip_module>polars</pip_module>
    <pip_module>rosbags</pip_module>
    <pip_module>scipy</pip_module>
    <pip_module>zstandard</pip_module>
  </export>
</package>
