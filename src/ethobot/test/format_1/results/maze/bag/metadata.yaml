rosbag2_bagfile_information:
  version: 8
  storage_identifier: mcap
  duration:
    nanoseconds: 5000000000
  starting_time:
    nanoseconds_since_epoch: 0
  message_count: 1212
  topics_with_message_count:
  - topic_metadata:
      name: /rat/pose
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
    message_count: 101
  - topic_metadata:
      name: /rat/range_front
      type: sensor_msgs/msg/Range
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_b42b62562e93cbfe9d42b82fe5994dfa3d63d7d5c90a317981703f7388adff3a
    message_count: 101
  - topic_metadata:
      name: /rat/range_left
      type: sensor_msgs/msg/Range
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_b42b62562e93cbfe9d42b82fe5994dfa3d63d7d5c90a317981703f7388adff3a
    message_count: 101
  - topic_metadata:
      name: /rat/range_back
      type: sensor_msgs/msg/Range
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_b42b62562e93cbfe9d42b82fe5994dfa3d63d7d5c90a317981703f7388adff3a
    message_count: 101
  - topic_metadata:
      name: /rat/range_right
      type: sensor_msgs/msg/Range
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_b42b62562e93cbfe9d42b82fe5994dfa3d63d7d5c90a317981703f7388adff3a
    message_count: 101
  - topic_metadata:
      name: /rat/floor
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
    message_count: 101
  - topic_metadata:
      name: /rat/odom
      type: nav_msgs/msg/Odometry
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
    message_count: 101
  - topic_metadata:
      name: /rat/cmd_vel
      type: geometry_msgs/msg/TwistStamped
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_5f0fcd4f81d5d06ad9b4c4c63e3ea51b82d6ae4d0558f1d475229b1121db6f64
    message_count: 101
  - topic_metadata:
      name: /rat/cmd_vel_request
      type: geometry_msgs/msg/TwistStamped
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_5f0fcd4f81d5d06ad9b4c4c63e3ea51b82d6ae4d0558f1d475229b1121db6f64
    message_count: 101
  - topic_metadata:
      name: /rat/controller/internals
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
    message_count: 101
  - topic_metadata:
      name: /clock
      type: rosgraph_msgs/msg/Clock
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_692f7a66e93a3c83e71765d033b60349ba68023a8c689a79e48078bcb5c58564
    message_count: 101
  - topic_metadata:
      name: /guard/status
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_5a8a36efb05fb25070fa0fb3810290c0e6cd4862b54a8fb975a1ee8dc55a333e
    message_count: 101
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - bag_0.mcap
  files:
  - path: bag_0.mcap
    duration:
      nanoseconds: 5000000000
    starting_time:
      nanoseconds_since_epoch: 0
    message_count: 1212
  custom_data:
    ethobot_format: '1'
  ros_distro: jazzy
