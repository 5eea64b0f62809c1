"""Draw detections on a frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from tag_tracker.body_tracker import Observation
from tag_tracker.config import Body
from tag_tracker.detection.family import Pixels

_GREEN, _ORANGE, _YELLOW, _RED = (0, 220, 140), (255, 120, 0), (255, 235, 60), (255, 90, 90)
_SUBPIXEL_BITS = 4


def annotate_frame(frame: Pixels, observation: Observation, bodies: Sequence[Body]) -> Pixels:
    """Return an RGB copy with each tag's outline, x axis and id, and a message per lost body."""
    image = np.asarray(cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB), np.uint8)
    labels = {body.id: f"{body.id} {body.name}" for body in bodies}
    scale = max(frame.shape[1] / 1600, 0.45)
    tags = observation.tags
    for tag_id, corners, centre in zip(tags.ids.tolist(), tags.corners, tags.centres, strict=True):
        x_axis = np.array([centre, centre + 1.6 * (corners[1:3].mean(axis=0) - centre)])
        for points, colour in ((corners, _GREEN), (x_axis, _ORANGE)):
            line = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(image, [line], True, colour, 2, cv2.LINE_AA, _SUBPIXEL_BITS)
        left, top = corners.min(axis=0).astype(int).tolist()
        _draw_text(image, labels.get(tag_id, str(tag_id)), left, top - 6, scale, _YELLOW)
    for row, (name, loss) in enumerate(observation.losses.items(), 1):
        _draw_text(image, f"{name} lost: {loss.message}", 8, int(36 * scale * row), scale, _RED)
    return image


def _draw_text(
    image: Pixels, text: str, x: int, y: int, scale: float, colour: tuple[int, int, int]
) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    cv2.rectangle(image, (x - 1, y - height - 1), (x + width + 1, y + 3), (20, 20, 20), cv2.FILLED)
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
