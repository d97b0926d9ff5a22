"""Which observations the actor reads, and which only the critic does, as in rsl_rl."""

from collections.abc import Mapping, Sequence

from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import Tensor

from socialnav_agents.policies.extractor import ENV_KEYS, flatten_keys, is_navigation
from socialnav_env import PRIVILEGED_SENSORS

CRITIC_INPUTS = "critic_inputs"  # their key in a rollout's observations


class ObservationGroups:
    """Splits an observation space. The critic reads the actor's group as well as its own.

    Attributes:
        actor_space: The space without `critic_keys`, which is all that the extractor is shown.
        critic_size: The number of values in the critic's own group.
    """

    def __init__(self, space: spaces.Space, critic_keys: Sequence[str]) -> None:
        sensors = getattr(space, "spaces", {})
        for name in critic_keys:
            if name not in sensors:
                hint = (
                    f"; give {PRIVILEGED_SENSORS[name]}=True" if name in PRIVILEGED_SENSORS else ""
                )
                raise ValueError(f"critic_keys has {name!r}, which the env lacks{hint}")
            if is_navigation(space) and name in ENV_KEYS - {*PRIVILEGED_SENSORS}:
                raise ValueError(
                    f"critic_keys={name!r} is not accepted, since it is one of the actor's "
                    f"sensors; give {', '.join(PRIVILEGED_SENSORS)} or a key that you have added"
                )
        self._critic_spaces = {name: sensors[name] for name in critic_keys}
        self.critic_size = sum(map(spaces.flatdim, self._critic_spaces.values()))
        self.actor_space = space
        if critic_keys:
            self.actor_space = spaces.Dict([x for x in sensors.items() if x[0] not in critic_keys])

    def for_actor[Observations](self, observations: Observations) -> Observations:
        """Observations without the critic's group."""
        if not (self.critic_size and isinstance(observations, dict)):
            return observations
        hidden = CRITIC_INPUTS, *self._critic_spaces
        return {k: x for k, x in observations.items() if k not in hidden}  # type: ignore[return-value]

    def for_critic(self, observations: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The critic's group, (batch, critic_size), as `CRITIC_INPUTS`; nothing if withheld."""
        if not all(name in observations for name in self._critic_spaces):
            return {}
        parts = [preprocess_obs(observations[k], x) for k, x in self._critic_spaces.items()]
        return {CRITIC_INPUTS: flatten_keys(parts)}  # type: ignore[arg-type]
