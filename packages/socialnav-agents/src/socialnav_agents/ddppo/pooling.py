"""Making several workers one learner: what each has seen, logged or changed is shared."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize
from torch import nn
from torch.nn.utils import parameters_to_vector

from socialnav_agents.ddppo.workers import Workers


def wrappers_of(venv: VecEnv) -> list[VecEnvWrapper]:
    return [venv, *wrappers_of(venv.venv)] if isinstance(venv, VecEnvWrapper) else []


def interleave(lists: Sequence[list]) -> list:
    """All their items, in an order whose every stretch has each list's share."""
    placed = [((n + 0.5) / len(each), item) for each in lists for n, item in enumerate(each)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]


class Pool:
    """Lasts for one call of `learn`. Every worker must call each method at the same point."""

    def __init__(self, workers: Workers, venv: VecEnv) -> None:
        self._workers = workers
        self._normalisers = [each for each in wrappers_of(venv) if isinstance(each, VecNormalize)]
        self._note_statistics()

    def note_weights(self, policy: nn.Module) -> None:
        """Call when all workers' are the same."""
        if self._workers.count > 1:
            self._weights = parameters_to_vector(policy.parameters()).detach()

    def share(self, policy: nn.Module, logger: Logger, agreed: dict[str, Any]) -> None:
        """Pool what callbacks and wrappers have done since the last call.

        `agreed` are settings that must be the same on all. Of those whose callbacks have changed
        the weights, the first gives them to the others.
        """
        if self._workers.count == 1:
            return
        weights = parameters_to_vector(policy.parameters()).detach()
        changed = None if torch.equal(weights, self._weights) else weights.cpu()
        figures = {
            name: (
                float(value),
                max(logger.name_to_count.get(name, 1), 1),
                logger.name_to_excluded.get(name),
            )
            for name, value in logger.name_to_value.items()
            if isinstance(value, Real)
        }
        own = agreed, changed, figures, self._new_samples()
        all_agreed, all_changed, all_figures, samples = zip(*self._workers.gather(own), strict=True)
        for name in agreed:
            if any(each[name] != agreed[name] for each in all_agreed):
                found = ", ".join(repr(each[name])[:80] for each in all_agreed)
                raise ValueError(f"every worker needs the same {name}, and they have {found}")
        if (first := next((each for each in all_changed if each is not None), None)) is not None:
            parameters = [*policy.parameters()]
            for weight, part in zip(
                parameters, first.split([p.numel() for p in parameters]), strict=True
            ):
                weight.data.copy_(part.view_as(weight))
        _average_figures(logger, all_figures)
        self._pool_statistics(samples)

    def _statistics(self) -> list[RunningMeanStd]:
        found = []
        for normaliser in self._normalisers:
            of_observations = vars(normaliser).get("obs_rms", {})
            is_dict = isinstance(of_observations, dict)
            found += [
                normaliser.ret_rms,
                *(of_observations.values() if is_dict else [of_observations]),
            ]
        return found

    def _note_statistics(self) -> None:
        self._pooled = {each: _sums(each) for each in self._statistics()}

    def _new_samples(self) -> list[tuple[NDArray, NDArray]]:
        """For each running mean: its sums when last pooled, and what this worker has added."""
        now = [(_sums(each), self._pooled.get(each)) for each in self._statistics()]
        return [(sums, 0 * sums) if old is None else (old, sums - old) for sums, old in now]

    def _pool_statistics(self, samples: Sequence[list[tuple[NDArray, NDArray]]]) -> None:
        for statistics, parts in zip(self._statistics(), zip(*samples, strict=True), strict=True):
            added = sum(new for _, new in parts)
            if np.any(added[0]):  # type: ignore[index]
                count, total, squares = parts[0][0] + added
                statistics.count, statistics.mean = float(count.flat[0]), total / count
                statistics.var = np.maximum(squares / count - statistics.mean**2, 0)
        self._note_statistics()


def _sums(statistics: RunningMeanStd) -> NDArray:
    """The count of its samples, their sum and the sum of their squares."""
    mean = np.asarray(statistics.mean, np.float64)
    return statistics.count * np.stack([np.ones_like(mean), mean, statistics.var + mean**2])


def _average_figures(logger: Logger, all_figures: Sequence[dict[str, tuple]]) -> None:
    for name in {name for figures in all_figures for name in figures}:
        values, counts, excluded = zip(*(f[name] for f in all_figures if name in f), strict=True)
        if len(set(values)) > 1 or name not in logger.name_to_value:
            logger.record(name, float(np.average(values, weights=counts)), excluded[0])
