"""Episodes' totals follow the env's keys, into saved states and into the log."""

import io
from collections import deque

import numpy as np
import pytest

from socialnav_agents import DDPPO, make_vec_env
from socialnav_agents.episode_totals import EpisodeTotals

NOBODY = np.array([], int)


def finish(totals):
    """The summary of env 0, after a last step that pays nothing."""
    info = dict.fromkeys((*totals.reward_keys, *totals.metric_keys), np.zeros(2))
    return totals.add_step(info, np.array([0]))[0]["episode"]


def test_totals_by_hand():
    totals = EpisodeTotals(2, ["reward_a", "reward_mine"], ["success", "closest"])
    step = {"reward_a": np.array([1, 2]), "reward_mine": np.array([0.5, -4])}
    assert totals.add_step(step, NOBODY) == []
    step |= {"success": np.array([0, 1]), "closest": np.array([0, np.inf])}
    (ended,) = totals.add_step(step, np.array([1]))
    expected = {"r": -4, "l": 2, "reward_a": 4, "reward_mine": -8, "success": 1, "closest": np.inf}
    assert ended["episode"].items() >= expected.items()
    assert ended["is_success"] is True
    both = [each["episode"] for each in totals.add_step(step, np.array([0, 1]))]
    assert [(each["r"], each["l"]) for each in both] == [(4.5, 3), (-2, 1)]


def test_saved_totals_are_matched_by_name():
    before = EpisodeTotals(2, ["reward_gone", "reward_a"], ["success"])
    before.add_step({"reward_gone": np.ones(2), "reward_a": np.full(2, 3)}, NOBODY)
    after = EpisodeTotals(2, ["reward_a", "reward_new", "reward_newer"], ["success"])
    after.load_array(before.to_array())
    assert finish(after).items() >= {"l": 2, "reward_a": 3, "reward_new": 0, "r": 3}.items()


@pytest.mark.parametrize("columns", [2, 20])
def test_a_state_with_another_number_of_unnamed_columns_loads(columns):
    venv = make_vec_env("PointNav-v0", 2, sensors=(), num_scenes=1)
    venv.reset()
    np.save(file := io.BytesIO(), np.full((2, columns), 7.0))
    venv.load_state(file.getvalue() + venv.envs.save_state())
    paid = min(columns - 1, len(venv.totals.reward_keys))
    assert finish(venv.totals).items() >= {"l": 8, "r": 7 * paid}.items()


def test_the_log_leaves_out_episodes_that_a_metric_does_not_apply_to():
    model = DDPPO("GruPolicy", "CartPole-v1")
    model._setup_learn(1)
    model.ep_info_buffer = deque({"gap": x, "never": np.nan} for x in (1, np.inf, 2, np.nan))
    model.logger.dump = lambda _: None
    model.dump_logs()
    assert model.logger.name_to_value["rollout/gap"] == 1.5
    assert "rollout/never" not in model.logger.name_to_value
