"""A stock SB3 model as an agent: python examples/sb3_agent.py OUT [STEPS]"""

import sys

from stable_baselines3 import PPO

import socialnav_env
from socialnav_agents import NavigationExtractor, make_vec_env

venv = make_vec_env("SocialObjectNav-v0", 16, resolution=32, sensors=("depth", "semantic"))
options = {"features_extractor_class": NavigationExtractor}
model = PPO("MultiInputPolicy", venv, n_steps=32, batch_size=256, policy_kwargs=options)
model.learn(int(sys.argv[2]) if len(sys.argv) > 2 else 100_000)

# It is evaluated with the sensors and the robot that it was trained with.
result = socialnav_env.evaluate(model, out=sys.argv[1], num_episodes=20, replays=1)
print(f"Success: {result.metrics['success']['mean']:.1%}")
