"""The Fast DDS profile that large image messages need."""

import os
from pathlib import Path

PROFILE = Path(__file__).with_name("large_images.xml")

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def enable_large_image_transport() -> None:
    """Select `PROFILE` for this process and its children, unless the user has set a profile.

    Fast DDS's default shared-memory segment is smaller than one 720p frame, so fragments overwrite
    each other. Call this before `rclpy.init` in the publishing process.
    """
    if not any(os.environ.get(name) for name in _PROFILE_VARIABLES):
        os.environ[_PROFILE_VARIABLES[0]] = str(PROFILE)
