- ros_topic_name: _gazebo/model/rat_1/pose
  gz_topic_name: /model/rat_1/pose
  ros_type_name: geometry_msgs/msg/PoseStamped
  gz_type_name: gz.msgs.Pose
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/rat_1/joints
  gz_topic_name: /rat_1/joints
  ros_type_name: sensor_msgs/msg/JointState
  gz_type_name: gz.msgs.Model
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/model/rat_2/pose
  gz_topic_name: /model/rat_2/pose
  ros_type_name: geometry_msgs/msg/PoseStamped
  gz_type_name: gz.msgs.Pose
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/rat_2/joints
  gz_topic_name: /rat_2/joints
  ros_type_name: sensor_msgs/msg/JointState
  gz_type_name: gz.msgs.Model
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/rat_1/j1
  gz_topic_name: /rat_1/j1
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_1/j2
  gz_topic_name: /rat_1/j2
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_1/j3
  gz_topic_name: /rat_1/j3
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_1/j4
  gz_topic_name: /rat_1/j4
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_1/j5
  gz_topic_name: /rat_1/j5
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_1/j6
  gz_topic_name: /rat_1/j6
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_1/j7
  gz_topic_name: /rat_1/j7
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_1/forelimb
  gz_topic_name: /rat_1/forelimb
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_1/wheels
  gz_topic_name: /rat_1/wheels
  ros_type_name: geometry_msgs/msg/Twist
  gz_type_name: gz.msgs.Twist
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/j1
  gz_topic_name: /rat_2/j1
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/j2
  gz_topic_name: /rat_2/j2
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/j3
  gz_topic_name: /rat_2/j3
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/j4
  gz_topic_name: /rat_2/j4
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/j5
  gz_topic_name: /rat_2/j5
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/j6
  gz_topic_name: /rat_2/j6
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/j7
  gz_topic_name: /rat_2/j7
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/forelimb
  gz_topic_name: /rat_2/forelimb
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ
- ros_topic_name: _gazebo/rat_2/wheels
  gz_topic_name: /rat_2/wheels
  ros_type_name: geometry_msgs/msg/Twist
  gz_type_name: gz.msgs.Twist
  direction: ROS_TO_GZ
