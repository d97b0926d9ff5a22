"""A run folder as a model."""

from functools import partial
from pathlib import Path
from typing import Any

import torch

from socialnav_agents import run_folder
from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.run_config import RunConfig
from socialnav_agents.vec_env import make_vec_env
from socialnav_env import Sensor, settings_of


def load(
    run: Path | str, checkpoint: int | None = None, device: torch.device | str = "auto"
) -> DDPPO:
    """Load a run as a model with SB3's `predict`. It needs none of the run's scenes or code.

    Args:
        run: A folder from `socialnav train`, or "pretrained".
        checkpoint: The steps of one in its `checkpoints`; by default, its latest weights.
        device: Of the network.

    Returns:
        A `DDPPO` with no env and a new optimiser. Its `action_space.trained_with["settings"]` are
        the arguments of an env that it can play, apart from any `terms`. A run of `waypoint_sac` is
        SB3's `SAC`. One of `semexp` is its `PPO`, which predicts from a `SemanticNavigator`'s maps.
    """
    folder = run_folder.find_run(run)
    config, kept = RunConfig.read(folder), run_folder.find_checkpoints(folder)
    if checkpoint is not None and checkpoint not in kept:
        raise ValueError(f"checkpoint={checkpoint!r} is not accepted; {run} has {[*kept]}")
    model = _build(config, device)
    path = folder / run_folder.POLICY_FILE if checkpoint is None else kept[checkpoint]
    run_folder.load_weights(model.policy, path, config.own_task_layers)
    model.policy.set_training_mode(False)
    model.num_timesteps = config.steps_done if checkpoint is None else checkpoint
    return model


def _absent(state: Any) -> None:
    raise RuntimeError("a run does not keep its terms' functions")


def _build(config: RunConfig, device: torch.device | str) -> DDPPO:
    """An env in generated houses gives the spaces. It is never reset, so it builds no house."""
    names = "num_people", *settings_of("sensors", "robot")
    arguments = {name: value for name, value in config.env_arguments.items() if name in names}
    unused = [
        Sensor(k, _absent, Sensor.space_from(term)) for k, term in config.sensor_terms.items()
    ]
    venv: Any = make_vec_env(config.env, 1, terms=unused, **arguments)
    venv.action_space.trained_with |= {"terms": [*config.terms], "goals": [*config.goals.names]}
    if goals := config.goals.space:
        venv.observation_space.spaces["objectgoal"] = goals
    venv.action_space.trained_with["contents"] = [*filter(None, config.training_sets())]
    modular = MODULAR_METHODS.get(config.method)
    with torch.random.fork_rng(devices=[]):  # new layers draw weights, which are then replaced
        model: Any = (modular.learner if modular else partial(DDPPO, config.policy_class))(
            venv,
            config.learning_rate,
            policy_kwargs=config.policy_arguments(),
            device=device,
            **config.algorithm,
        )
    model.env, model.privileged = None, config.privileged
    return model
