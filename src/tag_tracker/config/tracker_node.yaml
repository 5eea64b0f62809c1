# Generated: the parameters of `ros2 run tag_tracker tracker_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # A file of the other keys, which parameters override (a file, or null)
    # config:
    # A ROS or OpenCV calibration file (a file, or null)
    # camera:
    # The camera's pose, from `ethobot calibrate arena` (a file, or null)
    # arena:
    # The body's pose is published on /NAME/pose (text)
    # bodies.NAME.name: REQUIRED
    # The tag's id (a whole number from 0 to 586)
    # bodies.NAME.id: REQUIRED
    # Edge length of the tag's black square (a number from 0.002 to 2 m)
    # bodies.NAME.size: REQUIRED
    # Height of the tag above the reference tags (a number from -5 to 5 m)
    # bodies.NAME.height: REQUIRED
    # The tag's x (m), y (m) and yaw (rad) in the body's frame (a list of 3, each a number from -6.3
    # to 6.3)
    # bodies.NAME.offset: [0.0, 0.0, 0.0]
    # Height of every tag, if `bodies` is empty (a number from -5 to 5 m)
    height: 0.0
    # Frame rate of images; overrides a video's (a number from 0.001 to 10000 Hz, or null)
    # fps:
    # Maximum source duration to track (a number from 0.001 to 1000000000 s, or null)
    # duration:
    # The image topic, if a bag has several (text, or null)
    # topic:
    # `always` searches every frame in full, as `auto` does for photographs (one of auto, always)
    search: auto
    # Backlog above which the node drops old frames (a number from 0 to 60 s)
    max_wait: 0.1
