"""A small ObjectNav dataset from a large one, as in Campari et al. (2020)."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from socialnav_env.episodes.habitat_files import read_episode_file, read_text
from socialnav_env.episodes.survey import survey
from socialnav_env.episodes.writing import write_document
from socialnav_env.scenes.formats.layout import scene_stem

CATEGORIES = ("chair", "cushion", "table", "cabinet", "sink")
PAPER_SCENES = (
    "r47D5H71a5s", "i5noydFURQK", "ZMojNkEp431", "jh4fc5c5qoQ", "HxpKQynjfin", "GdvgFV5R1Z5",
    "D7N2EKCX4Sj", "aayBHfsNo7d",  # these two are unseen
)  # fmt: skip
PAPER_SEEN = 6

Quota = dict[str, int]  # by split, the episodes of each category in one scene


def write_subset(
    files: list[Path],
    folder: Path,
    categories: Sequence[str],
    quotas: Sequence[Quota],
    names: Sequence[str] | None,
    seed: int,
) -> list[str]:
    """Fill each quota from the named scene, or the next with enough episodes. Returns the names."""
    tables = {key: value for key, value in _read(files[0]).items() if key.startswith("category_")}
    holders: dict[str, list[Path]] = {}
    for path, (scene_ids, *_) in zip(files, survey(files), strict=True):
        for scene_id in scene_ids:
            holders.setdefault(scene_id, []).append(path)
    chosen = [*_choose_scenes(holders, categories, quotas, names)]
    for scene_id, quota in zip(chosen, quotas, strict=True):
        documents = [*map(_read, holders[scene_id])]
        own = {key: value for key, value in documents[0].items() if key.startswith("category_")}
        tables = own | {key: value for key, value in tables.items() if value}
        for split, part in _sample(scene_id, documents, categories, quota, seed).items():
            write_document(folder / split / "content" / f"{_name(scene_id)}.json.gz", part | tables)
            write_document(folder / split / f"{split}.json.gz", {"episodes": [], **tables})
    return [*map(_name, chosen)]


def _choose_scenes(
    holders: dict[str, list[Path]],
    categories: Sequence[str],
    quotas: Sequence[Quota],
    names: Sequence[str] | None,
) -> Iterator[str]:
    left = {_name(scene_id): scene_id for scene_id in reversed(holders)}
    for number, quota in enumerate(quotas):
        if names and names[number] not in left:
            raise ValueError(
                f"the subset needs the scene {names[number]}; the source has "
                f"{', '.join(sorted(left))}"
            )
        needed, best = sum(quota.values()), (-1, "", "")
        for name in [names[number]] if names else [*reversed(left)]:
            counts = _count(left[name], holders[left[name]], categories)
            best = max(best, (min(counts.values()), name, min(counts, key=counts.__getitem__)))
            if best[0] >= needed:
                yield left.pop(name)
                break
        else:
            nearest = f"{best[1]} has {best[0]:,} of {best[2]}" if left else "none is left"
            raise ValueError(
                f"the subset is larger than its source: it needs {len(quotas)} scenes, and in "
                f"scene {number + 1}, {needed:,} episodes of each of {', '.join(categories)}. "
                f"Of the source's {len(holders)} scenes, at best {nearest}"
            )


def _count(scene_id: str, paths: list[Path], categories: Sequence[str]) -> dict[str, int]:
    counts = dict.fromkeys(categories, 0)
    for file in map(read_episode_file, paths):
        goals = file.rows["category"][file.rows["scene"] == file.scenes.index(scene_id)]
        for name in set(categories) & set(file.categories):
            counts[name] += int((goals == file.categories.index(name)).sum())
    return counts


def _sample(
    scene_id: str, documents: list[dict], categories: Sequence[str], quota: Quota, seed: int
) -> dict[str, dict[str, Any]]:
    """Sample one scene's episodes for each split, alternating categories, with their goals."""
    rng, decks = np.random.default_rng(seed), []
    episodes = [each for document in documents for each in document["episodes"]]
    episodes = [each for each in episodes if each["scene_id"].replace("\\", "/") == scene_id]
    for name in categories:
        alike = [each for each in episodes if each.get("object_category") == name]
        decks.append([alike[index] for index in rng.permutation(len(alike))])
    keys = {f"{PurePosixPath(scene_id).name}_{name}" for name in categories}
    hands = zip(*decks, strict=False)
    goals = {
        key: found
        for document in documents
        for key, found in document.get("goals_by_category", {}).items()
        if key in keys
    }
    sampled = {
        split: [e for _ in range(count) for e in next(hands)] for split, count in quota.items()
    }
    return {
        split: {"episodes": each, "goals_by_category": goals} for split, each in sampled.items()
    }


def straight_distances(files: list[Path]) -> list[float]:
    """The Euclidean distance in metres from each episode's start to its nearest view point."""
    distances = []
    for file in map(read_episode_file, files):
        for row in file.rows:
            views = file.view_points["position"][file.view_points["category"] == row["category"]]
            distances.append(
                float(np.linalg.norm(views - row["start"], axis=1).min(initial=np.inf))
            )
    return distances


def _read(path: Path) -> dict[str, Any]:
    return json.loads(read_text(path))


def _name(scene_id: str) -> str:
    return scene_stem(Path(scene_id))
