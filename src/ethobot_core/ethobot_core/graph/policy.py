"""The controller node of a trained policy, `controller=FILE.onnx`."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.errors import InputError, RunError
from ethobot_core.graph.agent import Agent
from ethobot_core.io.files import check_file
from ethobot_core.types import Floats

EXPERIMENT_KEY, OBSERVATION_KEY = "ethobot.experiment", "ethobot.observation"
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


def make_policy_metadata(experiment_name: str, agent: Agent) -> dict[str, str]:
    """Return the ONNX metadata that ties a policy to the observation that it was trained on."""
    return {EXPERIMENT_KEY: experiment_name, OBSERVATION_KEY: " ".join(_list_quantities(agent))}


def _list_quantities(agent: Agent) -> list[str]:
    """Omit namespaces, in which robots that share a policy differ."""
    return [name.rpartition("/")[2] for name in agent.observation_names]


class PolicyNode:
    """Maps each observation to an action. It requests zero while an input is missing.

    Raises:
        InputError: The file is not an ONNX model, or does not fit the robot's topics.
    """

    def __init__(self, path: Path, agent: Agent) -> None:
        self._path, self._agent = path, agent
        check_file(self._path)
        self._session = _load_session(self._path, self._path.read_bytes())
        self._check_metadata()
        self._check_input()
        (tensor,) = self._session.get_inputs()
        self._input_name, self._input_type = tensor.name, _INPUT_TYPES[tensor.type]
        self._input_shape = (1,) * (len(tensor.shape) - 1) + (-1,)
        self._output_names = [self._session.get_outputs()[0].name]
        self._action_size = len(self._agent.action_names)
        self._check_output()

    def step(self, time: float, inputs: Sequence[Floats]) -> Sequence[ArrayLike]:
        """Return the values of each request."""
        observation, action = self._agent.make_observation(inputs), np.zeros(self._action_size)
        if np.isfinite(observation).all():
            action = self._compute_action(observation).ravel()
        return self._agent.split_action(action)

    def _compute_action(self, observation: ArrayLike) -> Floats:
        batch = np.asarray(observation, self._input_type).reshape(self._input_shape)
        try:
            (action,) = self._session.run(self._output_names, {self._input_name: batch})
            return np.asarray(action, np.float64)
        except Exception as error:  # ONNX Runtime's errors have no other common base.
            raise RunError(f"{self._path}: ONNX Runtime failed: {error}") from error

    def _check_metadata(self) -> None:
        metadata = self._session.get_modelmeta().custom_metadata_map
        expected = " ".join(_list_quantities(self._agent))
        if (observation := metadata.get(OBSERVATION_KEY, expected)) != expected:
            experiment = metadata.get(EXPERIMENT_KEY, "another experiment")
            raise InputError(
                f"{self._path}: this policy is for `{experiment}` and observes `{observation}`, "
                f"but {self._agent.name} observes `{expected}`"
            )

    def _check_input(self) -> None:
        tensors, names = self._session.get_inputs(), self._agent.observation_names
        shape = (tensors[0].shape or [0]) if len(tensors) == 1 else [0]
        sizes = zip(shape, [*[1] * (len(shape) - 1), len(names)], strict=True)
        is_compatible = all(size == expected for size, expected in sizes if isinstance(size, int))
        if not is_compatible or tensors[0].type not in _INPUT_TYPES:
            found = " and ".join(f"{t.type} of shape {t.shape}" for t in tensors) or "nothing"
            raise InputError(
                f"{self._path}: the policy takes {found}; expected one float input of shape "
                f"[batch, {len(names)}]: {', '.join(names)}"
            )

    def _check_output(self) -> None:
        try:
            action = self._compute_action(np.ones(len(self._agent.observation_names)))
        except RunError as error:
            raise InputError(str(error)) from error
        if action.size != self._action_size:
            raise InputError(
                f"{self._path}: the policy's first output has shape {list(action.shape)}; expected "
                f"[batch, {self._action_size}]: {', '.join(self._agent.action_names)}"
            )


@functools.lru_cache(maxsize=8)
def _load_session(path: Path, content: bytes) -> Any:
    # The official builds send usage data to Microsoft, unless this is set before the import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(f"{path} needs ONNX Runtime: pip install 'ethobot[rl]'") from error
    options = onnxruntime.SessionOptions()
    # A thread pool is slower for one observation, and would not survive a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # A result keeps a copy of this file alone, so weights in other files must not resolve.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    try:
        return onnxruntime.InferenceSession(
            content, options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise InputError(
            f"{path}: expected an ONNX model with its weights in the same file "
            f"(torch.onnx.export needs external_data=False): {error}"
        ) from error
