"""Updates that overlap the next rollout."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from socialnav_agents.ddppo.ppo import UpdateSettings
from socialnav_agents.ddppo.rollout import Rollout
from socialnav_agents.ddppo.update import Logs, update
from socialnav_agents.ddppo.workers import Workers
from socialnav_agents.policies.base import SequencePolicy


class BackgroundUpdates:
    """Trains a copy of the policy on another thread, while the policy collects the next rollout.

    The policy changes only in `finish`, so callbacks never see it half updated, and a seed still
    fixes the run. What they change in it meanwhile is carried over to the copy.
    """

    def __init__(self, policy: SequencePolicy) -> None:
        self._policy, self._copy = policy, copy.deepcopy(policy)
        self._thread = ThreadPoolExecutor(1, "socialnav-update")
        self._running: Future[Logs] | None = None
        self._structure = _structure_of(policy)
        self._note_policy()

    def start(self, rollout: Rollout, settings: UpdateSettings, workers: Workers) -> None:
        self._running = self._thread.submit(update, self._copy, rollout, settings, workers)

    def learner(self) -> SequencePolicy:
        """The copy, after waiting for any running update."""
        if self._running:
            self._running.result()
        return self._copy

    def finish(self, policy: SequencePolicy) -> Logs:
        """Wait for the running update, if any, and hand its result to the model's policy."""
        running, self._running = self._running, None
        logs = running.result() if running else {}
        if _structure_of(policy) != self._structure or _has_uncopied_hooks(policy):
            raise ValueError(
                "with overlap=True a copy of the policy learns, and another optimiser, layer or "
                "hook would not reach it; give overlap=False"
            )
        self._carry_over_changes()
        policy.load_state_dict(self._copy.state_dict())
        policy.optimizer.load_state_dict(copy.deepcopy(self._copy.optimizer.state_dict()))
        self._note_policy()
        return logs

    def _note_policy(self) -> None:
        self._weights = [weight.detach().clone() for weight in self._policy.parameters()]
        self._moments = self._policy.optimizer.state, len(self._policy.optimizer.state)

    @torch.no_grad()
    def _carry_over_changes(self) -> None:
        policy, learner = self._policy, self._copy
        learner.heads.acting = policy.heads.acting
        pairs = zip(policy.parameters(), learner.parameters(), self._weights, strict=True)
        for ours, theirs, before in pairs:
            theirs.requires_grad_(ours.requires_grad)
            if not ours.requires_grad:
                theirs.copy_(ours)
            elif not torch.equal(ours, before):  # the update's step applies on top of the change
                theirs.sub_(before).add_(ours)
        state, size = self._moments
        if policy.optimizer.state is not state or len(state) != size:
            learner.optimizer.load_state_dict(copy.deepcopy(policy.optimizer.state_dict()))
        groups = zip(policy.optimizer.param_groups, learner.optimizer.param_groups, strict=True)
        for our_group, their_group in groups:
            their_group |= {k: v for k, v in our_group.items() if k not in ("params", "lr")}


def _structure_of(policy: SequencePolicy) -> list[object]:
    modules, optimiser = [*policy.modules()], policy.optimizer
    trained = [weight for group in optimiser.param_groups for weight in group["params"]]
    hooks = [(*m._forward_hooks, *m._forward_pre_hooks, *m._backward_hooks) for m in modules]
    return [*map(id, (optimiser, *modules, *policy.parameters(), *trained)), hooks]


def _has_uncopied_hooks(policy: SequencePolicy) -> bool:
    optimiser = policy.optimizer
    on_steps = optimiser._optimizer_step_pre_hooks or optimiser._optimizer_step_post_hooks
    return bool(on_steps) or any(weight._backward_hooks for weight in policy.parameters())
