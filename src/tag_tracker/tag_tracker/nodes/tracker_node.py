"""The ROS node that converts camera images to body poses."""

from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.context import Context
from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.validate_full_topic_name import validate_full_topic_name
from sensor_msgs.msg import Image

from ethobot_core.errors import InputError
from ethobot_core.graph.frame_tree import StampedTransform
from ethobot_core.graph.standard_channels import get_base_frame
from ethobot_core.messages import NANOSECONDS_PER_SECOND, POSE, QUATERNION_POSE, get_stamp_ns
from ethobot_core.ros.camera_stamps import StampCorrector
from ethobot_core.ros.channel_node import ChannelNode, MessageInfo, set_stamp, with_info
from ethobot_core.ros.deserialization import get_message_class
from ethobot_core.ros.tf_broadcaster import serialize_transforms
from ethobot_core.ros.tf_type_support import get_tf_message_class
from ethobot_core.transforms import MAP_FRAME, TF_TOPIC
from tag_tracker.body_tracker import BodyTracker, Observation
from tag_tracker.config import TrackerSetup
from tag_tracker.detection.family import Pixels
from tag_tracker.detection.geometry import Pose
from tag_tracker.io.annotation import annotate_frame
from tag_tracker.io.image_conversion import IMAGE_TYPES, decode_image_message
from tag_tracker.nodes.diagnostics import TrackerDiagnostics

NODE_NAME = "tag_tracker"
IMAGE_TOPIC = "/camera/image_raw"

_IMAGE_QUEUE_DEPTH = 8
_POSE_QUEUE_DEPTH = 30
_TIMER_PERIOD_S = 0.1


class TrackerNode(ChannelNode):
    """Publishes `/NAME/pose`, with the image's capture time, for each body measured in an image.

    Args:
        setup: The calibrated camera and the bodies.
        context: The rclpy context.
        topic: The topic of `Image` or `CompressedImage` messages.
        max_wait: If the queued frames span more than this (s), only the newest is tracked.
        always_search: Run pupil-apriltags on every full frame.
        publishes_tf: Publish `map` -> `NAME/base_link`. In a trial, the recorder publishes TF.
    """

    def __init__(
        self,
        setup: TrackerSetup,
        context: Context,
        topic: str = IMAGE_TOPIC,
        max_wait: float = 0.1,
        always_search: bool = False,
        *,
        publishes_tf: bool = True,
    ) -> None:
        setup.require_calibration()
        if not setup.bodies:
            raise InputError("bodies: none is configured, so the node would publish no pose")
        try:
            validate_full_topic_name(expand_topic_name(topic, NODE_NAME, "/"))
        except InvalidTopicNameException:
            raise InputError(f"`{topic}` is not a topic; expected one like {IMAGE_TOPIC}") from None
        self._tracker = BodyTracker(setup, always_search=always_search)
        super().__init__(NODE_NAME, {}, context)
        self._topic, self._max_wait_ns = topic, max_wait * NANOSECONDS_PER_SECOND
        self.diagnostics = TrackerDiagnostics(self, topic, [body.name for body in setup.bodies])
        self._pose_publishers = {
            body.name: self.create_publisher(PoseStamped, f"/{body.name}/pose", _POSE_QUEUE_DEPTH)
            for body in setup.bodies
        }
        self._pose_message = PoseStamped()
        self._pose_message.header.frame_id = "map"
        self._annotated_publisher = self.create_publisher(Image, "~/annotated", 1)
        self._tf_publisher: Any = None
        if publishes_tf:
            self._tf_publisher = self.create_publisher(get_tf_message_class(), TF_TOPIC, 100)
        self._stamp_corrector = StampCorrector()
        self._previous_pixels: Any = None
        self._previous_poses: dict[str, Pose] = {}
        self._subscription: Any = None
        self._type_and_reliability: tuple[str, Any] | None = None
        self.create_timer(_TIMER_PERIOD_S, self._on_timer)

    def _on_timer(self) -> None:
        if self.diagnostics.frame_age_s > _TIMER_PERIOD_S:
            self._update_subscription()
        self._stamp_corrector.identify_driver(self, self._topic)
        self.diagnostics.stamp_offset_s = self._stamp_corrector.offset_ns / NANOSECONDS_PER_SECOND
        self.diagnostics.publish_statuses()

    def _update_subscription(self) -> None:
        """Match the camera's message type and reliability; best effort can lose large frames."""
        publishers = self.get_publishers_info_by_topic(self._topic)
        cameras = [info for info in publishers if info.topic_type in IMAGE_TYPES]
        if not cameras:
            return
        policies = {info.qos_profile.reliability for info in cameras}
        reliability = policies.pop() if len(policies) == 1 else ReliabilityPolicy.BEST_EFFORT
        if self._type_and_reliability != (cameras[0].topic_type, reliability):
            self._type_and_reliability = cameras[0].topic_type, reliability
            if self._subscription is not None:
                self.destroy_subscription(self._subscription)
            qos = QoSProfile(depth=_IMAGE_QUEUE_DEPTH, reliability=reliability)
            msg_type = get_message_class(cameras[0].topic_type)
            self._subscription = self.create_subscription(
                msg_type, self._topic, with_info(self._on_image), qos
            )

    def _on_image(self, oldest: Any, info: MessageInfo) -> None:
        """Drain the queue; track every frame, or only the newest if they span over `max_wait`."""
        images = [self._correct_stamp(oldest, info)]
        with self._subscription.handle:
            while len(images) <= _IMAGE_QUEUE_DEPTH:
                result = self._subscription.handle.take_message(self._subscription.msg_type, False)
                if result is None:
                    break
                images.append(self._correct_stamp(*result))
        if get_stamp_ns(images[-1]) - get_stamp_ns(oldest) > self._max_wait_ns:
            self.diagnostics.record_dropped(len(images) - 1)
            del images[:-1]
        for image in images:
            self._track_image(image)

    def _correct_stamp(self, image: Any, info: MessageInfo) -> Any:
        set_stamp(
            image.header.stamp, self._stamp_corrector.correct_stamp(get_stamp_ns(image), info)
        )
        return image

    def _track_image(self, image: Any) -> None:
        try:
            frame = decode_image_message(image)
            observation = self._tracker.update(frame, get_stamp_ns(image) / NANOSECONDS_PER_SECOND)
        except InputError as error:
            self.diagnostics.record_refused(str(error))
            return
        if image.data == self._previous_pixels:
            # Refitting would add jitter, and the guard detects a frozen camera by exact repeats.
            for name in observation.poses.keys() & self._previous_poses.keys():
                observation.poses[name] = self._previous_poses[name]
        self._previous_pixels, self._previous_poses = image.data, observation.poses
        self._publish_poses(observation, image.header.stamp)
        self.diagnostics.record_tracked(observation)
        if self._annotated_publisher.get_subscription_count():
            self._publish_annotated(frame, observation, image.header)

    def _publish_poses(self, observation: Observation, stamp: Any) -> None:
        message, transforms = self._pose_message, []
        message.header.stamp = stamp
        for name, (x, y, yaw) in observation.poses.items():
            POSE.encode(message, [x, y, 0.0, yaw])
            self._pose_publishers[name].publish(message)
            if self._tf_publisher is not None:
                frames, values = (MAP_FRAME, get_base_frame(name)), QUATERNION_POSE.decode(message)
                transforms.append(StampedTransform(get_stamp_ns(message), *frames, values))
        if transforms:
            self._tf_publisher.publish(serialize_transforms(transforms))

    def _publish_annotated(self, frame: Pixels, observation: Observation, header: Any) -> None:
        height, width = frame.shape
        pixels = annotate_frame(frame, observation, self._tracker.setup.bodies)
        image = Image(header=header, height=height, width=width, encoding="rgb8", step=3 * width)
        image.data.frombytes(pixels.tobytes())
        self._annotated_publisher.publish(image)
