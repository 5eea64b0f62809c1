"""The description of an experiment's nodes and channels, and the guard's rules."""

from ethobot_core.graph.spec import (
    GUARD,
    MAX_BACKLOG_TICKS,
    MAX_PROCESSES,
    QUEUE_DEPTH,
    RECORDER,
    Channel,
    Command,
    Controller,
    Graph,
    NodeSpec,
    compute_last_tick,
    group_by_robot,
)

__all__ = [
    "GUARD",
    "MAX_BACKLOG_TICKS",
    "MAX_PROCESSES",
    "QUEUE_DEPTH",
    "RECORDER",
    "Channel",
    "Command",
    "Controller",
    "Graph",
    "NodeSpec",
    "compute_last_tick",
    "group_by_robot",
]
