"""Train Stable-Baselines3's PPO, or sb3-contrib's RecurrentPPO, on the batched simulator."""

import tyro
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO

from socialnav_agents import NavigationExtractor, make_vec_env


def main(steps: int = 100_000, recurrent: bool = False) -> None:
    venv = make_vec_env("SocialObjectNav-v0", n_envs=16, resolution=32)
    algorithm, policy = (
        (RecurrentPPO, "MultiInputLstmPolicy") if recurrent else (PPO, "MultiInputPolicy")
    )
    model = algorithm(
        policy,
        venv,
        n_steps=32,
        batch_size=256,
        n_epochs=2,
        policy_kwargs={"features_extractor_class": NavigationExtractor},
        verbose=1,
    )
    model.learn(steps)


if __name__ == "__main__":
    tyro.cli(main)
