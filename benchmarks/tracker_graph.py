"""Measure the node's frame loss and latency at 720p and 30 Hz, and memory over 100,000 frames."""

import itertools
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from ethobot_core.messages import get_stamp_ns
from ethobot_core.ros.channel_node import set_stamp
from ethobot_core.ros.domain import isolate_domain
from tag_tracker.body_tracker import BodyTracker
from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.config import Body, TrackerSetup, write_setup
from tag_tracker.detection.family import Pixels
from tag_tracker.emulation.renderer import Renderer
from tag_tracker.io.frame_sources import Frame, FrameSource
from tag_tracker.io.writers import open_detections_csv
from tag_tracker.pipeline import TrackingPipeline
from tag_tracker.report import TrackingStatistics
from tag_tracker.transport import enable_large_image_transport

FPS, LATENCY_FRAMES, MEMORY_FRAMES = 30, 600, 100_000
BODIES = [Body(f"robot_{number}", number, 0.08, 0.05) for number in range(1, 6)]
SETUP = TrackerSetup(Camera.from_field_of_view(1280, 720, 1.1), CameraPose((0, 0, 2)), BODIES)


def render_cycle() -> list[Pixels]:
    """Render one revolution of robots on circles. The last robot is hidden for part of it."""
    renderer, frames = Renderer(SETUP), []
    for angle in np.linspace(0, math.tau, 120, endpoint=False):
        x, y = 0.1 * math.cos(angle), 0.1 * math.sin(angle)
        visible_bodies = BODIES if angle < 5 else BODIES[:-1]
        poses = {body.name: (x + 0.4 * (body.id - 3), y, angle) for body in visible_bodies}
        frames.append(renderer.render(poses))
    return frames


def measure_latency(frames: list[Pixels], directory: Path, policy: ReliabilityPolicy) -> None:
    """Publish RGB frames to a tracker process, and time the first robot's poses."""
    command = [sys.executable, "-m", "ethobot", "track", "/camera/image_raw", "--ros", "--config"]
    tracker = subprocess.Popen([*command, write_setup(SETUP, directory)], stdout=subprocess.PIPE)
    node = rclpy.create_node("camera")
    try:
        latencies_ms: list[float] = []
        node.create_subscription(
            PoseStamped,
            "/robot_1/pose",
            lambda pose: latencies_ms.append((time.time_ns() - get_stamp_ns(pose)) / 1e6),
            LATENCY_FRAMES,
        )
        qos = QoSProfile(depth=5, reliability=policy)
        publisher = node.create_publisher(Image, "/camera/image_raw", qos)
        while not publisher.get_subscription_count() and tracker.poll() is None:
            time.sleep(0.1)
        time.sleep(1)
        start_time = time.monotonic()
        for index in range(LATENCY_FRAMES + FPS):
            if index < LATENCY_FRAMES:
                image = Image(height=720, width=1280, encoding="rgb8", step=3 * 1280)
                rgb = cv2.cvtColor(frames[index % len(frames)], cv2.COLOR_GRAY2RGB)
                image.data.frombytes(rgb.tobytes())
                set_stamp(image.header.stamp, time.time_ns())
                publisher.publish(image)
            while (timeout_s := start_time + (index + 1) / FPS - time.monotonic()) > 0:
                rclpy.spin_once(node, timeout_sec=timeout_s)
        median, p99 = np.percentile(latencies_ms, [50, 99])
        print(
            f"{policy.name.lower()}: {LATENCY_FRAMES - len(latencies_ms)} of {LATENCY_FRAMES} "
            f"frames lost; image to pose in {median:.1f} ms (p99 {p99:.1f})"
        )
    finally:
        tracker.terminate()
        print(f"  Reported by the node: {tracker.communicate()[0].decode().strip()}")
        node.destroy_node()


def measure_memory(frames: list[Pixels], directory: Path) -> None:
    """Print resident memory during the per-frame work of `ethobot track`, except decoding."""
    stream = zip(range(MEMORY_FRAMES), itertools.cycle(frames))
    source = FrameSource("loop", (Frame("loop", index / FPS, frame) for index, frame in stream))
    statistics = TrackingStatistics(SETUP)
    with open_detections_csv(directory / "detections.csv", SETUP) as write_rows:
        for frame in TrackingPipeline(source, BodyTracker(SETUP)):
            statistics.add_frame(frame)
            write_rows(frame)
            if frame.number + 1 in (MEMORY_FRAMES // 10, MEMORY_FRAMES // 2, MEMORY_FRAMES):
                page_count = int(Path("/proc/self/statm").read_text().split()[1])
                megabytes = page_count * resource.getpagesize() / 1e6
                print(f"After {frame.number + 1:,} frames: {megabytes:.1f} MB resident")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    cycle = render_cycle()
    with tempfile.TemporaryDirectory() as temporary_directory:
        with isolate_domain(None):
            enable_large_image_transport()
            rclpy.init()
            for reliability in (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT):
                measure_latency(cycle, Path(temporary_directory), reliability)
            rclpy.shutdown()
        measure_memory(cycle, Path(temporary_directory))
