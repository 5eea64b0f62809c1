- ros_topic_name: _gazebo/robot_1/rope
  gz_topic_name: /robot_1/rope
  ros_type_name: geometry_msgs/msg/WrenchStamped
  gz_type_name: gz.msgs.Wrench
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/robot_2/rope
  gz_topic_name: /robot_2/rope
  ros_type_name: geometry_msgs/msg/WrenchStamped
  gz_type_name: gz.msgs.Wrench
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/robot_3/rope
  gz_topic_name: /robot_3/rope
  ros_type_name: geometry_msgs/msg/WrenchStamped
  gz_type_name: gz.msgs.Wrench
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/robot_4/rope
  gz_topic_name: /robot_4/rope
  ros_type_name: geometry_msgs/msg/WrenchStamped
  gz_type_name: gz.msgs.Wrench
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/model/load/pose
  gz_topic_name: /model/load/pose
  ros_type_name: geometry_msgs/msg/PoseStamped
  gz_type_name: gz.msgs.Pose
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/load/joints
  gz_topic_name: /load/joints
  ros_type_name: sensor_msgs/msg/JointState
  gz_type_name: gz.msgs.Model
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/robot_1/wheels
  gz_topic_name: /robot_1/wheels
  ros_type_name: geometry_msgs/msg/Twist
  gz_type_name: gz.msgs.Twist
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/robot_2/wheels
  gz_topic_name: /robot_2/wheels
  ros_type_name: geometry_msgs/msg/Twist
  gz_type_name: gz.msgs.Twist
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/robot_3/wheels
  gz_topic_name: /robot_3/wheels
  ros_type_name: geometry_msgs/msg/Twist
  gz_type_name: gz.msgs.Twist
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/robot_4/wheels
  gz_topic_name: /robot_4/wheels
  ros_type_name: geometry_msgs/msg/Twist
  gz_type_name: gz.msgs.Twist
  direction: ROS_TO_GZ
