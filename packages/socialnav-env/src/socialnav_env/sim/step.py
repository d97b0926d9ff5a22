"""A step and a reset, with autoreset, as the same sequence of stages on either backend."""

from typing import Any

from gymnasium.vector import AutoresetMode

from socialnav_env.sim.backends.base import Backend


def step(backend: Backend, mode: AutoresetMode, draws_terminations: bool) -> None:
    """Without `draws_terminations`, only truncated episodes get final images."""
    envs = backend.sort()
    if mode == AutoresetMode.NEXT_STEP:
        _begin(backend, backend.take_episodes(envs.ended))
    backend.advance(envs.running)
    if mode == AutoresetMode.SAME_STEP:
        envs = backend.sort()
        if len(envs.ended):
            backend.draw(envs.ended if draws_terminations else envs.truncated, is_final=True)
            _sense(backend, envs.ended, is_final=True)
            _begin(backend, backend.take_episodes(envs.ended))
    observe(backend)


def reset(backend: Backend, has_episodes: bool) -> None:
    """Begin episodes in the selected envs. `has_episodes` if the host has already assigned them."""
    envs = backend.selected if has_episodes else backend.take_episodes(backend.selected)
    _begin(backend, envs)
    observe(backend, envs if backend.keeps_images else None)


def observe(backend: Backend, envs: Any = None) -> None:
    """Draw and sense for some envs; by default, for all that have an episode."""
    envs = backend.active if envs is None else envs
    backend.draw(envs, is_final=False)
    _sense(backend, envs, is_final=False)


def _begin(backend: Backend, envs: Any) -> None:
    backend.run(backend.simulator.task.begin, envs)


def _sense(backend: Backend, envs: Any, is_final: bool) -> None:
    backend.run(backend.simulator.task.sense, envs)
    backend.collect(envs, is_final)
