"""Train one towing policy that all robots share, with Stable-Baselines3, and export it to ONNX.

pip install 'ethobot[rl]' stable-baselines3 onnx onnxscript
python train_towing_policy.py
ethobot run towing --set controller=towing.onnx
"""

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from ethobot.envs import make_vector_env

TICKS_PER_ACTION, MEAN_SPEED, SPEED_SCALE = 10, 0.05, 0.03
# The rope's force and angle, and the robot's maximum speed. Odometry differs between back ends.
FEATURE_SCALES = np.array([1.0, 5.0, 0.0, 0.0, 10.0], np.float32)


class SharedPolicyEnv(VecEnv):
    """Presents each robot of each team as one endless environment, whose action is its speed."""

    def __init__(self, team_sizes, team_count=32):
        self.teams = []
        for size in team_sizes:
            speeds = [0.03] * size, [0.08] + [0.15] * (size - 1)
            ranges = {"max_speeds": speeds, "plant.friction": (0.04, 0.1)}
            keys = {"max_speeds": speeds[0], "seed": 1_000_000 * size}
            self.teams.append(make_vector_env("towing", keys, team_count, randomize=ranges))
        self.splits = np.cumsum(team_sizes) * team_count
        super().__init__(self.splits[-1], Box(-np.inf, np.inf, (5,)), Box(-1.0, 3.0, (1,)))

    def reset(self):
        return np.vstack([team.reset()[0].reshape(-1, 5) for team in self.teams]) * FEATURE_SCALES

    def step_async(self, actions):
        twists = np.pad(MEAN_SPEED + SPEED_SCALE * actions, ((0, 0), (0, 1)))
        self.twists = np.split(twists, self.splits[:-1])

    def step_wait(self):
        observations, rewards = [], []
        for team, twists in zip(self.teams, self.twists, strict=True):
            actions = twists.reshape(team.num_envs, -1, 2)
            steps = [team.step(actions) for _ in range(TICKS_PER_ACTION)]
            observations.append(steps[-1][0].reshape(-1, 5) * FEATURE_SCALES)
            rewards.append(sum(step[1] for step in steps).ravel())
        dones = np.zeros(self.num_envs, bool)
        return np.vstack(observations), np.hstack(rewards), dones, [{}] * self.num_envs

    def get_attr(self, name, indices=None):
        return [None]

    close = set_attr = env_method = env_is_wrapped = get_attr


class ExportedPolicy(torch.nn.Module):
    """Maps an observation to a speed and a turn rate, in SI units and without exploration."""

    def __init__(self, policy):
        super().__init__()
        self.actor = torch.nn.Sequential(policy.mlp_extractor.policy_net, policy.action_net)

    def forward(self, observation):
        action = self.actor(observation * torch.tensor(FEATURE_SCALES)).clamp(-1.0, 3.0)
        return torch.nn.functional.pad(MEAN_SPEED + SPEED_SCALE * action, (0, 1))


torch.set_num_threads(1)
env = SharedPolicyEnv(team_sizes=(2, 3, 4, 6))
options = {"n_steps": 50, "batch_size": 2000, "n_epochs": 5, "gamma": 0.97, "learning_rate": 1e-3}
network = {"net_arch": [32, 32], "log_std_init": -0.7}
scaled_env = VecNormalize(env, norm_obs=False, gamma=options["gamma"])
model = PPO("MlpPolicy", scaled_env, policy_kwargs=network, seed=0, verbose=1, **options)
model.learn(2_000_000, log_interval=10)
program = torch.onnx.export(ExportedPolicy(model.policy).eval(), (torch.zeros(1, 5),))
program.model.metadata_props.update(env.teams[0].policy_metadata)
program.save("towing.onnx", external_data=False)
