"""SB3-compatible recurrent policies and a vectorised DD-PPO trainer for SocialNav."""

from socialnav_agents import openmp  # noqa: F401  (must be the first to import PyTorch)
from socialnav_agents.auxiliary import ActionGru, AuxiliaryTask, Sizes, Windows
from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.ddppo.workers import join_workers
from socialnav_agents.forecast.policy import ForecastPolicy
from socialnav_agents.loading import load
from socialnav_agents.losses import Loss, LossInputs
from socialnav_agents.perception.rednet import RedNet
from socialnav_agents.perception.segmenter import RedNetSegmenter
from socialnav_agents.policies.belief import BeliefPolicy
from socialnav_agents.policies.extractor import NavigationExtractor
from socialnav_agents.policies.gru import GruPolicy
from socialnav_agents.policies.scene_features import SceneExtractor
from socialnav_agents.policies.smt import LstmPolicy, ReactivePolicy, SmtPolicy, SmtscPolicy
from socialnav_agents.vec_env import make_vec_env
from socialnav_env import __version__ as __version__  # the packages are released together

__all__ = [
    "DDPPO",
    "ActionGru",
    "AuxiliaryTask",
    "BeliefPolicy",
    "ForecastPolicy",
    "GruPolicy",
    "Loss",
    "LossInputs",
    "LstmPolicy",
    "NavigationExtractor",
    "ReactivePolicy",
    "RedNet",
    "RedNetSegmenter",
    "SceneExtractor",
    "Sizes",
    "SmtPolicy",
    "SmtscPolicy",
    "Windows",
    "join_workers",
    "load",
    "make_vec_env",
]
