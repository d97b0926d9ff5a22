"""`socialnav episodes subset`."""

import csv
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from socialnav_env.cli.datasets import open_generated, prepare_export, write_split
from socialnav_env.episodes.habitat_files import list_split
from socialnav_env.episodes.subset import (
    CATEGORIES,
    PAPER_SCENES,
    PAPER_SEEN,
    Quota,
    straight_distances,
    write_subset,
)
from socialnav_env.evaluation import evaluate
from socialnav_env.evaluation.tables import TextTable
from socialnav_env.runtime.folders import new_folder
from socialnav_env.scenes.categories import CATEGORY_IDS, GOAL_CATEGORIES
from socialnav_env.scenes.formats.export import write_scene

STATISTICS_FILE = "statistics.csv"
COLUMNS = ("euclidean_m", "geodesic_m", "steps")
MAX_HOUSES, MAX_EPISODES = 100, 100_000  # for generated houses; episodes per category and house


def make_subset(
    *,
    out: Path,
    episodes: Path | None = None,
    scenes: Path | None = None,
    split: str = "train",
    preset: Literal["paper"] | None = None,
    categories: tuple[str, ...] = CATEGORIES,
    seen_scenes: int = PAPER_SEEN,
    unseen_scenes: int = len(PAPER_SCENES) - PAPER_SEEN,
    per_seen: tuple[int, int, int] = (100, 20, 20),
    per_unseen: tuple[int, int] = (10, 10),
    seed: int = 0,
) -> None:
    """Make the small ObjectNav dataset of Campari et al., from yours or from generated houses.

    Args:
        out: A new folder. It gets the splits train, val, test, val_unseen and test_unseen.
        episodes: The ObjectNav dataset to draw from. Without it, houses are generated into --out.
        scenes: The dataset's scene folder.
        split: The dataset's split to draw from.
        preset: With paper, take the paper's eight MP3D scenes; otherwise the first large enough.
        categories: The goals to keep.
        seen_scenes: Scenes of train, val and test.
        unseen_scenes: Scenes of val_unseen and test_unseen.
        per_seen: Episodes of each category in each scene, for train, val and test.
        per_unseen: Likewise, for val_unseen and test_unseen.
        seed: Selects the episodes.
    """
    if bool(episodes) != bool(scenes) or (preset and not episodes):
        raise ValueError("give --episodes and --scenes together; --preset needs them")
    if min(seen_scenes, *per_seen, *per_unseen) < 1 or min(unseen_scenes, seed) < 0:
        raise ValueError("counts must be 1 or more; --unseen-scenes and --seed may be 0")
    if not 0 < len(categories) == len(set(categories)):
        raise ValueError("--categories needs one name or more, and each only once")
    if max(seen_scenes, unseen_scenes) > MAX_HOUSES:
        raise ValueError(f"a subset has at most {MAX_HOUSES} scenes of each kind")
    if preset and (seen_scenes, unseen_scenes) != (PAPER_SEEN, len(PAPER_SCENES) - PAPER_SEEN):
        raise ValueError("--preset paper fixes --seen-scenes and --unseen-scenes")
    seen = dict(zip(("train", "val", "test"), per_seen, strict=True))
    unseen = dict(zip(("val_unseen", "test_unseen"), per_unseen, strict=True))
    quotas = [seen] * seen_scenes + [unseen] * unseen_scenes

    with new_folder(out) as draft, tempfile.TemporaryDirectory() as scratch:
        if episodes:
            files = list_split(episodes, split)
        else:
            files = _generate(draft / "scenes", out / "scenes", Path(scratch), categories, quotas)
        names = write_subset(files, draft, categories, quotas, preset and PAPER_SCENES, seed)
        splits = dict.fromkeys(name for quota in quotas for name in quota)
        rows = [r for name in splits for r in _measure(draft, scenes or draft / "scenes", name)]
        with (draft / STATISTICS_FILE).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("split", "goal", "episodes", *COLUMNS), *rows])

    header = ["Split", "Goal", "Episodes", "Euclidean, m", "Geodesic, m", "Steps"]
    TextTable(header, [[*map(str, row)] for row in rows]).show()
    known, unknown = ", ".join(names[:seen_scenes]), ", ".join(names[seen_scenes:])
    print(f"Seen: {known}. Unseen: {unknown or 'none'}.")
    print(f"Use --env ObjectNav-v0 --scenes {scenes or out / 'scenes'} --episodes {out}")


def _generate(
    draft: Path, final: Path, scratch: Path, categories: Sequence[str], quotas: Sequence[Quota]
) -> list[Path]:
    """Export houses with enough episodes. Unseen ones come from `val`, which nothing trains on."""
    if unknown := set(categories) - set(GOAL_CATEGORIES):
        raise ValueError(
            f"houses have no goal {min(unknown)!r}; they have {', '.join(GOAL_CATEGORIES)}"
        )
    if (count := max(sum(quota.values()) for quota in quotas)) > MAX_EPISODES:
        raise ValueError(
            f"{count:,} episodes of a category is too many; the most is {MAX_EPISODES:,}"
        )
    houses, describe = prepare_export(draft, final)
    seen = sum("train" in quota for quota in quotas)
    for split, wanted in (("train", seen), ("val", len(quotas) - seen)):
        dataset = open_generated("objectnav", 1, split=split)
        built = (dataset.load(house).scene for house in range(min(dataset.scene_count, 1000)))
        fitting = (s for s in built if set(categories) <= {thing.category for thing in s.objects})
        for _, scene in zip(range(wanted), fitting, strict=False):
            write_scene(scene, houses)
    dataset = open_generated("objectnav", count * len(categories), scenes=draft, sensors=())
    dataset.goal_names = tuple(categories)
    dataset.goal_categories = tuple(CATEGORY_IDS[name] for name in categories)
    write_split(scratch / "train", "train", dataset, dataset.scene_count, describe)
    return list_split(scratch, "train")


def _measure(folder: Path, scenes: Path, split: str) -> list[tuple]:
    """Mean statistics per goal, over playable episodes. Step counts are the oracle's."""
    played = evaluate(
        "oracle", "ObjectNav-v0", scenes=scenes, episodes=folder, split=split
    ).episodes
    straight = straight_distances(list_split(folder, split))
    groups: dict[str, list[tuple]] = {}
    for each in played:
        values = straight[each["episode"]], each["start_distance"], each["steps"]
        groups.setdefault(each["goal"], []).append(values)
    groups["all"] = [values for group in groups.values() for values in group]
    return [(split, k, len(v), *np.mean(v, axis=0).round(2).tolist()) for k, v in groups.items()]
