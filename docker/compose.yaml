# docker compose -f docker/compose.yaml run --rm simulation
# LAB=~/lab docker compose -f docker/compose.yaml run --rm --name rig hardware
# LAB is the folder with your rig file, and gets the results. It is the checkout by default.
name: ethobot

x-ethobot: &ethobot
  image: ethobot:jazzy
  build:
    context: ..
    dockerfile: docker/Dockerfile
  user: "${LAB_UID:-1000}:${LAB_GID:-1000}"
  init: true
  # Ctrl-C, then time to close the bag and write the report.
  stop_signal: SIGINT
  stop_grace_period: 60s
  # Nothing that moves robots may come back by itself.
  restart: "no"

services:
  simulation:
    <<: *ethobot
    # With loopback alone, it cannot reach a real robot.
    network_mode: none
    shm_size: 1gb
    volumes:
      - ${LAB:-..}:/lab
    command: ros2 launch ethobot ${EXPERIMENT:-towing}.launch.py backend:=${BACKEND:-gazebo}

  hardware:
    <<: *ethobot
    # `docker compose up` leaves this out unless it is named.
    profiles: [hardware]
    network_mode: host
    ipc: host
    stdin_open: true
    tty: true
    environment:
      ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
    group_add: [dialout, video]
    # Unlike `devices`, these let a board or camera be plugged in again while the container runs.
    device_cgroup_rules:
      - c 81:* rw # cameras
      - c 166:* rw # ttyACM
      - c 188:* rw # ttyUSB
    volumes:
      - ${LAB:-..}:/lab
      - /dev:/dev
    command: ethobot run ${EXPERIMENT:-towing} --backend hardware --rig ${RIG:-rig.yaml}
