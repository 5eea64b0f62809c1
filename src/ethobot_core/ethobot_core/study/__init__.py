"""Studies: every condition on the same seeds, on threads or a cluster, with checkpoints."""

from ethobot_core.study.design import make_factorial_conditions
from ethobot_core.study.executors import count_usable_cores
from ethobot_core.study.runner import run_study

__all__ = ["count_usable_cores", "make_factorial_conditions", "run_study"]
