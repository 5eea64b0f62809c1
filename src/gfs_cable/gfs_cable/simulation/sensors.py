"""The simulated camera, which measures the effector's position with noise and latency."""

from dataclasses import dataclass

import numpy as np

from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.rng import PLANT_STREAM, RngState, draw_normal_pair, make_rng
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from gfs_cable.config import MAX_DELAY_FRAMES, RATE_HZ, SensorSettings
from gfs_cable.simulation.plant import Effector

_BUFFER_SIZE = MAX_DELAY_FRAMES + 1


@dataclass
class Camera:
    """The camera's state. `positions` is a ring buffer of the latest frames."""

    settings: SensorSettings
    rng: RngState
    positions: Floats
    frame_count: int = 0


def make_camera(settings: SensorSettings, start: Floats, seed: int) -> Camera:
    """Return a camera record whose buffer is filled with the position `start`."""
    positions = np.tile(start, (_BUFFER_SIZE, 1))
    return as_record(Camera(settings, make_rng(seed, PLANT_STREAM), positions))


@inline_kernel
def measure_position(camera: Camera, effector: Effector) -> tuple[float, float]:
    """Capture a frame if one is due, and return the delayed position in m."""
    settings = camera.settings
    frame_age = effector.tick / RATE_HZ - camera.frame_count / settings.rate
    if frame_age >= -1e-9:
        x, y = effector.x - frame_age * effector.vx, effector.y - frame_age * effector.vy
        if settings.noise > 0:
            noise_x, noise_y = draw_normal_pair(camera.rng)
            x, y = x + settings.noise * noise_x, y + settings.noise * noise_y
        index = camera.frame_count % _BUFFER_SIZE
        camera.positions[index, 0], camera.positions[index, 1] = x, y
        camera.frame_count += 1
    index = (camera.frame_count - 1 - settings.delay) % _BUFFER_SIZE
    return camera.positions[index, 0], camera.positions[index, 1]
