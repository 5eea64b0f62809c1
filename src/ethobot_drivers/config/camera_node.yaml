# Generated: the parameters of `ros2 run ethobot_drivers camera_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # video device, or null for an external ROS driver (a file, or null)
    # device: REQUIRED
    # requested frame rate (a number from 10 to 240 Hz)
    fps: 30.0
    # image topic (text)
    topic: /camera/image_raw
    # focus in the camera's units; null holds it (a whole number from 0 to 65535, or null)
    # focus:
    # exposure time; null holds it (a number from 0.0001 to 0.1 s, or null)
    # exposure:
    # image width (a whole number from 16 to 16384 px)
    # width: REQUIRED
    # image height (a whole number from 16 to 16384 px)
    # height: REQUIRED
