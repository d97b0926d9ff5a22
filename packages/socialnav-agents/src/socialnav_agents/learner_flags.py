"""The learner's settings as flags of `socialnav train`."""

from dataclasses import asdict, field, make_dataclass
from typing import Annotated, Any

import tyro

# Each one's type and meaning. All but the first two are arguments of `DDPPO`.
_SETTINGS: dict[str, tuple[type, str]] = {
    "learning_rate": (float, "At the start"),
    "anneals": (bool, "Whether it falls to 0 over the second half of the run"),
    "n_steps": (int, "Steps of each env in a rollout"),
    "n_minibatches": (int, "In an epoch; each takes whole sequences"),
    "n_epochs": (int, "Passes over each rollout"),
    "gamma": (float, "The discount"),
    "gae_lambda": (float, "Of generalised advantage estimation"),
    "clip_range": (float, "Of the ratio of probabilities"),
    "clip_range_vf": (float, "Of the change in value"),
    "target_kl": (float, "End an update once its divergence is over 1.5 times this"),
    "normalize_advantage": (bool, "Over each rollout"),
    "ent_coef": (float, "The weight of the entropy bonus"),
    "vf_coef": (float, "The weight of the value loss"),
    "aux_coef": (float, "The weight of the auxiliary losses' sum"),
    "max_grad_norm": (float, "Gradients are clipped to this"),
    "max_frames": (int, "Accumulate a minibatch's gradient in passes of about this size"),
    "tether_switch": (float, "The share of the run after which ye's second head takes over"),
    "overlap": (bool, "Update while the next rollout is collected"),
    "preemption": (float, "Once this share of the workers has a rollout, the others cut theirs"),
}
RECIPE_FIELDS, DDPPO_FIELDS = tuple(_SETTINGS)[:2], tuple(_SETTINGS)[2:]


def _flag(name: str, kind: type, meaning: str) -> tuple[str, Any, Any]:
    options = tyro.conf.arg(
        prefix_name=False,
        metavar=None if kind is bool else "VALUE",
        help=meaning,
        help_behavior_hint="",
    )
    return name, Annotated[kind | None, options, tyro.conf.DisallowNone], field(default=None)


LearnerFlags: Any = make_dataclass(
    "LearnerFlags",
    [_flag(name, *about) for name, about in _SETTINGS.items()],
    namespace={"__doc__": "Settings of PPO; by default the recipe's, as config.json then lists."},
    frozen=True,
)


def given_settings(flags: Any) -> dict[str, Any]:
    return {name: value for name, value in asdict(flags).items() if value is not None}
