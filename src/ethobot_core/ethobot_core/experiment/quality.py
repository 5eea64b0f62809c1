"""The limits that an experiment sets for its tracks, and the record of what they rejected."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ethobot_core.types import Mask, Points, Row

_MAX_UNUSABLE_SHARE = 0.5
_WARNING_UNUSABLE_SHARE = 0.1
_REJECTION_CAUSES = {
    "low_confidence_samples": "below the confidence threshold",
    "invalid_samples": "with an invalid pose",
    "repeated_samples": "at a repeated time",
    "jump_samples": "reached at an impossible speed",
    "outside_samples": "outside the arena",
}


@dataclass(frozen=True)
class TrackLimits:
    """What a body can physically do. Lengths are in the track's unit."""

    max_speed: float
    """Per second."""
    tolerance: float
    """The largest step that measurement noise can cause."""
    is_scored: bool = True
    """Whether the scores depend on this body, so that its rejected samples are reported."""
    allows_relocation: bool = False
    """Whether the scores hold if the track jumps and does not return."""
    max_false_s: float = math.inf
    """The longest run of samples that may be rejected as a jump."""
    smooths_jitter: bool = False
    is_inside: Callable[[Points], Mask] | None = None
    """Flags the positions in the arena. If set, a trial starts when its body arrives there."""


@dataclass(frozen=True)
class Quality:
    """What the plausibility stage rejected or changed in one trial."""

    sample_count: int = 0
    low_confidence_samples: int = 0
    invalid_samples: int = 0
    repeated_samples: int = 0
    jump_samples: int = 0
    outside_samples: int = 0
    smoothed_samples: int = 0
    clock_steps: int = 0
    joined_fragments: int = 0
    lead_in_s: float = 0.0
    unusable_share: float = 0.0
    """The fraction of the trial that has no plausible position."""
    notes: tuple[str, ...] = ()
    """Descriptions of the changes other than rejected samples."""
    faults: tuple[str, ...] = ()
    """Reasons why the scores are not valid."""

    def __add__(self, other: "Quality") -> "Quality":
        """Add the counts, and keep the larger `lead_in_s` and `unusable_share`."""
        totals = {name: value + getattr(other, name) for name, value in vars(self).items()}
        return dataclasses.replace(
            Quality(**totals),
            lead_in_s=max(self.lead_in_s, other.lead_in_s),
            unusable_share=max(self.unusable_share, other.unusable_share),
        )

    @property
    def error(self) -> str:
        """Why the trial must be in no mean, or an empty string."""
        if self.faults or self.unusable_share <= _MAX_UNUSABLE_SHARE:
            return "; ".join(self.faults)
        missing = f"mostly missing: {self.unusable_share:.0%} of the trial has no usable position"
        return "; ".join([missing, *self._describe_rejections()])

    @property
    def warnings(self) -> list[str]:
        """Descriptions of everything that affects the scores."""
        warnings = [*self._describe_rejections(), *self.notes]
        if self.unusable_share > _WARNING_UNUSABLE_SHARE:
            warnings.append(f"{self.unusable_share:.0%} of the trial has no usable position")
        return warnings

    def to_row(self) -> Row:
        """Return the columns for `trials.csv`."""
        row: Row = {name: getattr(self, name) for name in _REJECTION_CAUSES}
        rejected_count = sum(getattr(self, name) for name in _REJECTION_CAUSES)
        return row | {
            "rejected_share": rejected_count / max(self.sample_count, 1),
            "unusable_share": self.unusable_share,
            "smoothed_samples": self.smoothed_samples,
            "clock_steps": self.clock_steps,
            "joined_fragments": self.joined_fragments,
            "lead_in_s": self.lead_in_s,
        }

    def _describe_rejections(self) -> Iterator[str]:
        counts = ((getattr(self, name), cause) for name, cause in _REJECTION_CAUSES.items())
        if causes := ", ".join(f"{count:,} {cause}" for count, cause in counts if count):
            yield f"of {self.sample_count:,} samples, rejected {causes}"
