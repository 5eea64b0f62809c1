"""List the guard's interventions in a recorded trial."""

import itertools
from pathlib import Path

from ethobot.backends.base import Appendix
from ethobot.runtime.trial_status import TrialOutcome
from ethobot_core.findings import Section, Table
from ethobot_core.messages import NANOSECONDS_PER_SECOND, get_stamp_ns
from ethobot_core.ros.guard_status import GUARD_STATUS_TOPIC, GuardState, GuardStatus
from ethobot_core.types import Row


def build_guard_appendix(bag_path: Path, outcome: TrialOutcome) -> Appendix:
    """Tabulate each interval of clamping, and any stop, from the recorded guard status."""
    if outcome.is_completed and not outcome.clamped_tick_count:
        return Appendix()
    from ethobot_core.bags import Bag

    messages = (message for _, _, message in Bag(bag_path).messages([GUARD_STATUS_TOPIC]))
    rows: list[Row] = []
    for (state, reason), interval in itertools.groupby(messages, GuardStatus.decode):
        if state in (GuardState.CLAMPING, GuardState.STOPPED):
            times_s = [get_stamp_ns(message) / NANOSECONDS_PER_SECOND for message in interval]
            text = f"stopped: {reason}" if state is GuardState.STOPPED else reason
            rows.append({"from_s": times_s[0], "to_s": times_s[-1], "intervention": text})
    if not rows:
        return Appendix()
    table = Table("Every intervention of the safety guard.", rows, "interventions")
    return Appendix([Section("Safety guard", [table])], {"interventions": len(rows)})
