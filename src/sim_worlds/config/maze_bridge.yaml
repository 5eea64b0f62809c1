- ros_topic_name: _gazebo/rat/scan
  gz_topic_name: /rat/scan
  ros_type_name: sensor_msgs/msg/LaserScan
  gz_type_name: gz.msgs.LaserScan
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/rat/floor_view
  gz_topic_name: /rat/floor_view
  ros_type_name: sensor_msgs/msg/Image
  gz_type_name: gz.msgs.Image
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/rat/odometry
  gz_topic_name: /rat/odometry
  ros_type_name: nav_msgs/msg/Odometry
  gz_type_name: gz.msgs.Odometry
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/model/rat/pose
  gz_topic_name: /model/rat/pose
  ros_type_name: geometry_msgs/msg/PoseStamped
  gz_type_name: gz.msgs.Pose
  direction: GZ_TO_ROS
- ros_topic_name: _gazebo/rat/wheels
  gz_topic_name: /rat/wheels
  ros_type_name: geometry_msgs/msg/Twist
  gz_type_name: gz.msgs.Twist
  direction: ROS_TO_GZ
