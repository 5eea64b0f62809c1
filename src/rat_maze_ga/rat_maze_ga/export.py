"""Export of a model as a C header for a microcontroller."""

from importlib import resources
from pathlib import Path

import jinja2

from rat_maze_ga.analysis.transition_counts import MARKOV_STATE
from rat_maze_ga.controllers import elman, policy, stochastic
from rat_maze_ga.model import load_model

HEADER_FILE = "rat_network.h"


def write_header(model_path: Path, output_directory: Path) -> Path:
    """Write a C99 header that chooses the same actions as the model, and return its path."""
    model = load_model(model_path)
    is_elman = model.controller == "paper"
    template = resources.files(__package__).joinpath(f"{HEADER_FILE}.jinja").read_text("utf-8")
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    text = environment.from_string(template).render(
        controller=model.controller,
        is_elman=is_elman,
        network=elman if is_elman else stochastic,
        policy=policy,
        weights=model.weights.astype(int if is_elman else float).tolist(),
        markov_states=MARKOV_STATE[1].ravel().tolist(),
        move_types=stochastic.MOVE_TYPE.ravel().tolist(),
    )
    (output_directory / HEADER_FILE).write_text(text, encoding="utf-8")
    return output_directory / HEADER_FILE
