"""Wrappers of the vector env."""

from typing import Any

from gymnasium.vector import VectorEnv, VectorWrapper

from socialnav_env.envs.vector import NavigationVectorEnv
from socialnav_env.sim.labelling import Segmenter


class PredictedLabels(VectorWrapper):
    """Replaces `semantic` and `sge` with a segmenter's predictions.

    It does so inside the simulator, so `final_obs`, `render` and inner wrappers get them too.

    Args:
        env: From `gym.make_vec`, not yet reset, with the sensor `semantic` and not `instance`.
        segmenter: A `Segmenter`.
    """

    def __init__(self, env: VectorEnv, segmenter: Segmenter) -> None:
        super().__init__(env)
        inner: Any = env.unwrapped
        if not isinstance(inner, NavigationVectorEnv):
            raise TypeError(f"PredictedLabels needs a SocialNav env from gym.make_vec, not {inner}")
        inner.use_segmenter(segmenter)
