"""The tethered head (Ye et al., 2021): a second actor and critic that learn from success alone."""

from socialnav_agents.ddppo.ppo import UpdateSettings, ppo_losses
from socialnav_agents.losses import Loss, LossInputs
from socialnav_agents.policies.heads import Heads


def choose_acting_head(heads: Heads, is_past_switch: bool) -> None:
    """Before the switch the first head acts, even if an earlier run had retired it."""
    if is_past_switch:
        heads.acting = heads.count - 1
    elif heads.acting:
        heads.restart()


def tether_losses(heads: Heads, inputs: LossInputs, settings: UpdateSettings) -> list[Loss]:
    """PPO's losses for the tethered head, off the first head's actions; none once it acts."""
    if inputs.batch.returns.shape[2] == 1:
        return []
    return ppo_losses(heads.action_head, inputs.outputs, inputs.batch, settings, 1, "tether")
