"""A run's `config.json` is read by name, with defaults, and refused if it is damaged."""

import json

import pytest

from socialnav_agents.run_config import RunConfig
from socialnav_agents.run_folder import find_run

STORED = json.loads((find_run("pretrained-pointnav") / "config.json").read_text())


def read(stored, folder):
    (folder / "config.json").write_text(json.dumps(stored))
    return RunConfig.read(folder)


def test_a_config_is_written_as_it_was_read(tmp_path):
    read(STORED, tmp_path).write(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text()).items() >= STORED.items()


def test_missing_keys_get_defaults_and_unknown_ones_are_ignored(tmp_path):
    stored = {k: x for k, x in STORED.items() if k not in ("init", "inherited_frozen", "versions")}
    config = read(stored | {"budget": {"minutes": 3}, "note": "mine"}, tmp_path)
    assert (config.init, config.inherited_frozen, config.versions) == (None, (), {})
    assert (config.budget.steps, config.budget.minutes) == (None, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"goals": {"names": []}}, "it lacks goals.categories"),
        ({"n_envs": "many"}, "n_envs='many' is not of type int"),
        ({"seed": True}, "seed=True is not of type int"),
        ({"policy": None}, "policy=None is not of type dict"),
        ({"budget": {"steps": 1.5}}, "budget.steps=1.5 is not of type int"),
        ({"goals_seen": [3]}, "goals_seen=3 is not of type str"),
        ({"policy_class": "Mine"}, "policy_class='Mine' is not one of ForecastPolicy"),
        ({"algorithm": {"speed": 1}}, "algorithm.speed is not a setting"),
    ],
)
def test_a_damaged_config_is_explained(changes, message, tmp_path):
    with pytest.raises(ValueError, match=f"config.json is damaged: {message}"):
        read(STORED | changes, tmp_path)
