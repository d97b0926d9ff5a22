"""The manual's examples run, with less training, and its links lead somewhere."""

import functools
import re
import shlex
from pathlib import Path

import gymnasium as gym
import pytest
import tyro
from stable_baselines3 import PPO

from socialnav_agents import DDPPO
from socialnav_env.cli import main

ROOT = Path(__file__).parents[3]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def python_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands_of(page):
    """Those that can be typed as they stand, unlike a summary with [options]."""
    lines = re.findall(
        r"^socialnav (.*)", page.read_text("utf-8").replace("\\\n", ""), re.MULTILINE
    )
    return [shlex.split(line, comments=True) for line in lines if "[" not in line]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if python_of(page) and page.stem != "clusters"],  # which needs GPUs
    ids=lambda page: page.stem,
)
def test_the_python_runs(page, maple, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/datasets/objectnav/mp3d").mkdir(parents=True)
    Path("data/datasets/objectnav/mp3d/v1").symlink_to(maple["episodes"])
    Path("data/scene_datasets").symlink_to(maple["scenes"])
    for kind in (DDPPO, PPO):
        monkeypatch.setattr(kind, "learn", lambda model, _, learn=kind.learn: learn(model, 1))
    for block in python_of(page):
        exec(block, names := {"gym": gym})
        assert {"env", "envs", "model", "result"} & set(names)


@pytest.mark.parametrize("page", [*filter(commands_of, PAGES)], ids=lambda page: page.stem)
def test_the_commands_are_accepted(page, monkeypatch):
    accepted, parse = [], tyro.cli

    def only_parse(command, **options):
        parse(functools.wraps(command)(lambda *_, **__: accepted.append(command)), **options)

    monkeypatch.setattr(tyro, "cli", only_parse)
    for words in commands_of(page):
        main(words)
    assert len(accepted) == len(commands_of(page))


def test_the_quick_start_can_be_followed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for words in commands_of(ROOT / "docs" / "quick-start.md"):
        shorter = {
            "evaluate": ["--num-episodes", "3", "--replays", "0"],
            "train": ["--minutes", "0.01"],
        }
        main(words + shorter.get(words[0], []))
    assert "against the first" in capsys.readouterr().out
    assert Path("results/pretrained/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
