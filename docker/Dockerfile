# ethobot on the official ROS 2 Jazzy image, with Gazebo Harmonic. Build it from the checkout:
#   docker compose -f docker/compose.yaml build
FROM ros:jazzy-ros-base

SHELL ["/bin/bash", "-o", "pipefail", "-c"]

# The ROS archive keeps only its latest builds, so versions cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        libegl1 libgl1-mesa-dri python3-venv \
        ros-jazzy-rmw-fastrtps-cpp ros-jazzy-ros-gz ros-jazzy-rviz2 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/ethobot
COPY requirements/jazzy.txt requirements/
RUN python3 -m venv --system-site-packages venv \
    && venv/bin/pip install --no-cache-dir --no-deps -r requirements/jazzy.txt

COPY launch launch
COPY src src
# Run by the environment's Python, colcon gives the nodes that Python and its libraries.
# hadolint ignore=SC1091
RUN source /opt/ros/jazzy/setup.bash \
    && venv/bin/python -m colcon --log-base /dev/null build --merge-install --base-paths src \
    && rm -rf build

COPY examples examples
COPY --chmod=755 docker/entrypoint.sh /usr/local/bin/with-ethobot

# Results, compiled kernels and the emergency stop's latch all go to the mounted folder.
ENV XDG_CACHE_HOME=/lab/runs/.cache XDG_STATE_HOME=/lab/runs/.state HOME=/tmp
WORKDIR /lab
USER 1000:1000
ENTRYPOINT ["with-ethobot"]
CMD ["ethobot", "doctor"]
