"""The default reward of the rats experiment."""

import numpy as np

from ethobot_core.experiment.learning import Learning, Transition
from ethobot_core.types import Floats
from rat_td.channels import get_rat_channels
from rat_td.config import RatsConfig
from rat_td.robot_description import BODY_LENGTH


def compute_proximity_reward(transition: Transition) -> Floats:
    """Return the control period in s, weighted by a Gaussian of the distance to the partner.

    The weight is 1 at one body length, and 1/e at two. It is 0 while the partner is not tracked.
    """
    first, second = (transition.after[get_rat_channels(rat).pose.topic] for rat in (1, 2))
    distance = np.hypot(*(first - second)[:, :2].T)
    return np.asarray(np.nan_to_num(transition.dt * np.exp(-((distance / BODY_LENGTH - 1) ** 2))))


LEARNING: Learning[RatsConfig] = Learning(compute_proximity_reward)
