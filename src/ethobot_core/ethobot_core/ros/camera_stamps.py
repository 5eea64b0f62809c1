"""The correction of a camera driver's stamps that are early by a constant.

`usb_cam` 0.8.1 converts the capture clock with the sub-second part of the system time in the wrong
unit, so its stamps are 0 to 1 s early, by an offset that is fixed when it starts.
"""

from typing import Any

from ethobot_core.ros.channel_node import MessageInfo

_TYPICAL_AGE_NS = 30_000_000
"""From capture to publication: a USB camera takes one frame period to transfer a frame."""
_CORRECTED_AGES_NS = range(50_000_000, 1_100_000_000)
_MAX_JITTER_NS = 20_000_000


class StampCorrector:
    """Removes a constant offset from one driver's stamps, and preserves their intervals.

    The offset is estimated from the least age of a frame at publication, so a delay in transport,
    or one that develops later, remains visible.
    """

    def __init__(self) -> None:
        self._is_usb_cam = False
        self._min_age_ns: int | None = None
        self._sequence_number = 0

    @property
    def offset_ns(self) -> int:
        """The correction that is added to each stamp."""
        age_ns = self._min_age_ns or 0
        # For any other driver, the age may be a true latency, which the guard must see.
        is_offset = self._is_usb_cam and age_ns in _CORRECTED_AGES_NS
        return age_ns - _TYPICAL_AGE_NS if is_offset else 0

    def identify_driver(self, node: Any, topic: str) -> None:
        """Recognise `usb_cam` in the ROS graph by its name or, if renamed, by its service."""
        if not self._is_usb_cam and (self._min_age_ns or 0) in _CORRECTED_AGES_NS:
            publishers = node.get_publishers_info_by_topic(topic)
            services = node.get_service_names_and_types()
            self._is_usb_cam = any("usb_cam" in info.node_name for info in publishers) or any(
                name.endswith("/set_capture") for name, _ in services
            )

    def correct_stamp(self, stamp_ns: int, info: MessageInfo) -> int:
        """Return the capture time of the frame with this stamp, on its driver's clock."""
        age_ns = int(info["source_timestamp"]) - stamp_ns
        sequence_number = info["publication_sequence_number"] or 0
        if sequence_number < self._sequence_number:  # The driver was restarted.
            self._min_age_ns, self._is_usb_cam = None, False
        self._sequence_number = sequence_number
        if self._min_age_ns is None or age_ns < self._min_age_ns - _MAX_JITTER_NS:
            self._min_age_ns = age_ns
        return stamp_ns + self.offset_ns
