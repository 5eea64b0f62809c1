"""Learning environments for PettingZoo and Gymnasium. They need the extra `rl`."""

from ethobot_core.experiment.learning import Transition

try:
    from ethobot.envs.parallel import GraphEnv, make_parallel_env
    from ethobot.envs.vector import CompiledVectorEnv, make_vector_env
except ModuleNotFoundError as error:
    if error.name not in ("gymnasium", "pettingzoo"):
        raise
    message = f"ethobot.envs needs {error.name}: pip install 'ethobot[rl]'"
    raise ModuleNotFoundError(message, name=error.name) from None

__all__ = ["CompiledVectorEnv", "GraphEnv", "Transition", "make_parallel_env", "make_vector_env"]
