"""A run of `semexp` against `frontier`, and against itself with random long-term goals."""

from pathlib import Path

import tyro

from socialnav_agents.trained import ModularAgent
from socialnav_env import compare, evaluate
from socialnav_env.evaluation import EnvView


class RandomGoals(ModularAgent):
    """Every frontier is as likely."""

    def prepare(self, env: EnvView) -> None:
        super().prepare(env)
        self._player.policy.features_extractor.actor.weight.data.zero_()


def main(run: Path, /, split: str = "test") -> None:
    options = {"env": "ObjectNav-v0", "split": split}
    results = {
        "frontier": evaluate("frontier", **options),
        "semexp": evaluate(run, **options),
        "semexp --deterministic": evaluate(run, deterministic=True, **options),
        "random goals": evaluate(RandomGoals(run), **options),
    }
    for name, result in results.items():
        result.agent = name
    print(compare(*results.values(), metrics=["success", "spl", "steps"]).markdown())


if __name__ == "__main__":
    tyro.cli(main)
