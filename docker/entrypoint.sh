#!/bin/bash
# Runs a command in the built workspace, which also sources the ROS that it was built on.
set -e
# shellcheck source=/dev/null
source "${ETHOBOT_INSTALL:-/opt/ethobot/install}/setup.bash"
exec "$@"
