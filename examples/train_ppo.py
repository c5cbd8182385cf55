"""Train PPO on a batch, then compare it with the baselines on seeds that it has not seen.

    python examples/train_ppo.py kirana [--steps 500000] [--curve kirana.csv] [--save kirana.zip]

Needs the sb3 extra.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import fashionsim
from fashionsim.adapters.sb3 import SB3VecEnv

STEPS, ENVS, STEPS_PER_UPDATE, CHECKPOINTS = 500_000, 256, 4096, 20
CURVE_SEED, CURVE_EPISODES = 500_000_000, 256  # apart from both the training seeds and those of `compare`


def train(task, steps, seed, on_checkpoint=None):
    """Return the model, its policy and its learning curve. `on_checkpoint` is called with the policy."""
    # Observations come scaled already, so the trained network needs no running statistics.
    envs = VecNormalize(SB3VecEnv(task, ENVS, threads=1), norm_obs=False)
    model = PPO(
        "MlpPolicy",
        envs,
        n_steps=STEPS_PER_UPDATE // ENVS,
        batch_size=512,
        n_epochs=4,
        learning_rate=5e-4,
        policy_kwargs={"log_std_init": -0.7},
        seed=seed,
        device="cpu",
    )
    policy = fashionsim.flat_policy(lambda obs: model.predict(obs, deterministic=True)[0])
    evaluation_batch = fashionsim.make_batch(task, CURVE_EPISODES, threads=1, reward="profit")

    def checkpoint():
        evaluation_batch.reset(seed=CURVE_SEED)
        profit = evaluation_batch.rollout(policy)["profit"].mean()
        print(f"{model.num_timesteps:10,} steps: profit {profit:,.0f}", flush=True)
        if on_checkpoint:
            on_checkpoint(policy)
        return model.num_timesteps, profit

    curve = [checkpoint()]
    while model.num_timesteps < steps:
        model.learn(max(1, steps // CHECKPOINTS), reset_num_timesteps=False)
        curve.append(checkpoint())
    return model, policy, curve


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", nargs="?", default="kirana", help="a name or a path")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=2000, help="in the final comparison")
    parser.add_argument("--curve", type=Path, help="write the learning curve to this CSV file")
    parser.add_argument("--save", type=Path, help="write the model to this file")
    options = parser.parse_args()

    torch.set_num_threads(1)  # the network is too small to gain from more
    model, policy, curve = train(options.task, options.steps, options.seed)
    if options.save:
        model.save(options.save)
    if options.curve:
        with options.curve.open("w", newline="") as file:
            csv.writer(file).writerows([("steps", "profit"), *curve])

    # An untrained network outputs actions near zero, so the zero action is the baseline for learning.
    zero_action = fashionsim.flat_policy(lambda obs: np.zeros((len(obs), *model.action_space.shape)))
    policies = {"ppo": policy, "zero_action": zero_action} | {
        name: name for name in ("pass", "random", "heuristic")
    }
    print(fashionsim.compare(options.task, policies, options.episodes, reward="profit"))


if __name__ == "__main__":
    main()
