"""The built-in policies as control laws. Each keeps its current action in `state.action`."""

from pathlib import Path

from ethobot_core.errors import InputError
from ethobot_core.graph.controller import ControlLaw, ControllerSettings, make_controller_settings
from ethobot_core.kernels.rng import make_rng
from rat_td.config import ImitationSettings, PaperSettings, RatsConfig
from rat_td.controllers import imitation, paper
from rat_td.model import MODELS_DIRECTORY, Model, get_arena_size, get_model, load_model
from rat_td.rig import compute_axle_bounds
from rat_td.robot_description import BODY_LENGTH

ModelSource = Model | Path | None
"""A model in training, a model file, or None for the shipped model."""
_SHARED_STREAM = 3


def make_robot_settings(config: RatsConfig, rat: int) -> ControllerSettings:
    """Return the settings of one robot's policy, built-in or the user's."""
    facts = {"arena": get_arena_size(config), "body_length": BODY_LENGTH, "rat": rat}
    settings = make_controller_settings(config, rat, facts)
    is_other_law = settings.controller != config.controller and "model" in settings.keys
    if is_other_law and get_model(config).controller != settings.controller:
        settings.keys["model"] = None  # A model file serves one policy; use the shipped model.
    return settings


def _resolve_model(source: ModelSource, controller: str) -> Model:
    source = source or MODELS_DIRECTORY / f"{controller}.json"
    model = source if isinstance(source, Model) else load_model(source)
    if model.controller != controller:
        raise InputError(f"model: it was trained for `{model.controller}`, not `{controller}`")
    return model


def _make_paper_params(source: ModelSource, keys: PaperSettings) -> paper.PaperParams:
    model = _resolve_model(source, "paper")
    tables = model.noise_values if keys.on_noise else model.values
    return paper.PaperParams(tables, keys.temperature)


def _make_paper_state(_: object, settings: ControllerSettings) -> paper.PaperState:
    return paper.PaperState(settings.robot - 1, make_rng(settings.seed, _SHARED_STREAM))


def _make_imitation_params(
    source: ModelSource, keys: ImitationSettings
) -> imitation.ImitationParams:
    return imitation.ImitationParams(_resolve_model(source, "imitation").imitation, keys.blind)


def _make_imitation_state(_: object, settings: ControllerSettings) -> imitation.ImitationState:
    bounds = compute_axle_bounds(settings.facts["arena"]) / BODY_LENGTH
    return imitation.ImitationState(bounds, make_rng(settings.seed, settings.robot))


PAPER_LAW = ControlLaw(
    paper.compute_action,
    _make_paper_state,
    ("model", "paper"),
    _make_paper_params,
    gains=("paper.temperature", "paper.on_noise"),
)
RANDOM_LAW = ControlLaw(paper.compute_action, _make_paper_state, (), paper.PaperParams)
IMITATION_LAW = ControlLaw(
    imitation.compute_action,
    _make_imitation_state,
    ("model", "imitation"),
    _make_imitation_params,
    gains=("imitation.blind",),
)
