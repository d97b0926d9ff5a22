"""Logs and files. Workers name the same files, so only the first to name one writes it."""

import os
import socket
import time
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.logger import HumanOutputFormat, Logger, TensorBoardOutputFormat
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from socialnav_agents.ddppo.callbacks import walk
from socialnav_agents.ddppo.pooling import wrappers_of
from socialnav_agents.ddppo.workers import Workers

LONGEST_KEY = 200  # SB3's tables cut keys at 36 characters, and fail if two are then alike
_MONITOR_NAMES = {"r": "ep_rew_mean", "l": "ep_len_mean"}
NEVER = 2**62  # as a number of steps between saves


def widen_tables(logger: Logger) -> None:
    """Make room for the names of users' terms."""
    for writer in logger.output_formats:
        if isinstance(writer, HumanOutputFormat):
            writer.max_length = max(writer.max_length, LONGEST_KEY)


def dump_logs(model: Any, seconds_trained: float) -> None:
    """Write an algorithm's log, with the means of its recent episodes."""
    widen_tables(model.logger)
    seconds = max((time.time_ns() - model.start_time) / 1e9, 1e-9)
    model.logger.record("time/total_timesteps", model.num_timesteps)
    model.logger.record("time/time_elapsed", round(seconds_trained, 1))
    model.logger.record(
        "time/fps", int((model.num_timesteps - model._num_timesteps_at_start) / seconds)
    )
    episodes = model.ep_info_buffer or ()
    for name in {name for episode in episodes for name in episode} - {"t"}:
        values = np.asarray([episode[name] for episode in episodes if name in episode])
        # A metric is NaN or infinite in an episode that it does not apply to.
        if values.dtype.kind in "biuf" and (counts := np.isfinite(values)).any():
            mean = float(values[counts].mean())
            model.logger.record(f"rollout/{_MONITOR_NAMES.get(name, name)}", mean)
    if model.ep_success_buffer:
        model.logger.record("rollout/success_rate", float(np.mean(model.ep_success_buffer)))
    model.logger.dump(model.num_timesteps)


def find_taken(workers: Workers, paths: list[Any]) -> list[bool]:
    """For each path, or None: whether a worker of lower rank names it too."""
    own = [path and str(Path(path).resolve()) for path in paths]
    earlier = {path for each in workers.gather(own)[: workers.rank] for path in each if path}
    return [path in earlier for path in own]


def write_once(workers: Workers, logger: Logger, callback: BaseCallback, venv: VecEnv) -> None:
    """Switch off those of this worker's outputs that another worker writes."""
    if workers.count == 1:
        return
    savers = [each for each in walk(callback) if isinstance(each, CheckpointCallback)]
    scorers = [each for each in walk(callback) if isinstance(each, EvalCallback)]
    monitors = [each for each in wrappers_of(venv) if isinstance(each, VecMonitor)]
    paths: list[Any] = [logger.dir and Path(logger.dir, "logs")]
    paths += [Path(each.save_path, each.name_prefix) for each in savers]
    for each in scorers:
        paths += [each.best_model_save_path and Path(each.best_model_save_path, "best_model")]
        paths += [each.log_path]
    paths += [each.results_writer and each.results_writer.file_handler.name for each in monitors]
    is_taken = iter(find_taken(workers, paths))

    is_folder_taken = next(is_taken)
    for writer in [*logger.output_formats]:
        is_console = isinstance(writer, HumanOutputFormat) and not writer.own_file
        if workers.rank > 0 if is_console else is_folder_taken:
            logger.output_formats.remove(writer)
            writer.close()
            if isinstance(writer, TensorBoardOutputFormat):  # whose file names its process
                for file in Path(logger.dir or "").glob(
                    f"*.{socket.gethostname()}.{os.getpid()}.*"
                ):
                    file.unlink()
    for saver in savers:
        saver.save_freq = NEVER if next(is_taken) else saver.save_freq
    for scorer in scorers:
        scorer.best_model_save_path = None if next(is_taken) else scorer.best_model_save_path
        scorer.log_path = None if next(is_taken) else scorer.log_path
    if any(workers.gather(any(is_taken))):
        raise ValueError("two workers' VecMonitor would write one file; put the rank in its name")
