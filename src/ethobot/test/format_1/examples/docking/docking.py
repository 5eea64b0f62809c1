from dataclasses import dataclass

import numpy as np

from ethobot_core.config import Config
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment, Measure
from ethobot_core.findings import Findings, Plot, Section
from ethobot_core.graph import Channel, Command, Graph, NodeSpec
from ethobot_core.messages import POSE, TWIST, numbers
from ethobot_core.settings import setting

RATE_HZ = 20.0
CART = Channel("/cart/pose", POSE, "map")
GAP = Channel("/cart/gap", numbers("gap"))
DRIVE = Command(Channel("/cart/cmd_vel", TWIST), low=(-0.2, 0.0), high=(0.2, 0.0))


@dataclass(frozen=True)
class DockingConfig(Config):
    CONTROLLERS = ("proportional",)
    controller: str = setting("proportional", "The controller")
    duration: float = setting(10.0, "Length of a trial", "s", 0.1, 600)
    gain: float = setting(0.5, "Speed for each metre of gap", "1/s", 0, 10)


class Cart:
    def __init__(self, config):
        self.x = -0.3
        self.rng = np.random.default_rng(config.seed)

    def sense(self):
        return [(self.x, 0, 0, 0), [-self.x + self.rng.normal(0, 0.005)]]

    def advance(self, commands):
        self.x += commands[0][0] / RATE_HZ

    def finished(self):
        return False


class Proportional:
    def __init__(self, settings):
        self.gain = settings["gain"]

    def step(self, time, inputs):
        return [(self.gain * inputs[0][0], 0)]


def graph(config):
    if config.controller != "proportional":
        raise InputError("controller: docking has only `proportional`")
    pilot = NodeSpec("/cart/pilot", Proportional, {"gain": config.gain}, (GAP,), (DRIVE.request,))
    plant = NodeSpec("/plant", Cart, config, (DRIVE.channel,), (CART, GAP))
    return Graph(RATE_HZ, config.duration, plant, (pilot,), (DRIVE,), watched=(GAP,))


def score(trial):
    return {"gap_m": abs(float(trial.tracks.of("cart").x[-1]))}


def describe(scored):
    cart = scored[0].trial.tracks.of("cart")

    def draw(figure):
        figure.add_subplot(xlabel="Time (s)", ylabel="x (m)").plot(cart.time, cart.x)

    plot = Plot("approach", "The cart's approach.", draw, {"time_s": cart.time, "x_m": cart.x})
    headline = f"The cart stopped {1000 * scored[0].row['gap_m']:.1f} mm from the wall."
    return Findings(headline, [Section("The trial", [plot])])


EXPERIMENT = Experiment(
    name="docking",
    title="Docking",
    config_type=DockingConfig,
    graph=graph,
    score=score,
    measures=(Measure("gap_m", "Final gap (mm)", 1000),),
    describe=describe,
)
