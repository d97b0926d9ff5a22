"""`socialnav episodes subset`."""

import csv
import gzip
import json
import shutil
from collections import Counter

import numpy as np
import pytest

from socialnav_env import evaluate
from socialnav_env.cli import main
from socialnav_env.episodes.subset import CATEGORIES, PAPER_SCENES

SPLITS = ("train", "val", "test", "val_unseen", "test_unseen")


def subset(*arguments):
    main(["episodes", "subset", *map(str, arguments)])


def read(folder, split):
    files = sorted((folder / split / "content").glob("*.json.gz"))
    return [json.loads(gzip.decompress(path.read_bytes())) for path in files]


def episodes_of(folder, split):
    return [episode for document in read(folder, split) for episode in document["episodes"]]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    subset("--out", folder := tmp_path_factory.mktemp("subset") / "small")
    return folder


def test_it_has_the_papers_sizes_and_no_episode_twice(small):
    splits = {name: episodes_of(small, name) for name in SPLITS}
    scenes = {name: {each["scene_id"] for each in found} for name, found in splits.items()}
    for (name, found), count in zip(splits.items(), (100, 20, 20, 10, 10), strict=True):
        pairs = Counter((each["scene_id"], each["object_category"]) for each in found)
        assert pairs == {(scene, goal): count for scene in scenes[name] for goal in CATEGORIES}
    assert [len(found) for found in splits.values()] == [3000, 600, 600, 100, 100]
    assert scenes["train"] == scenes["val"] == scenes["test"]
    assert scenes["val_unseen"] == scenes["test_unseen"]
    assert not scenes["train"] & scenes["val_unseen"]
    starts = {(e["scene_id"], *e["start_position"]) for found in splits.values() for e in found}
    assert len(starts) == 4400


def test_its_table_describes_its_files(small):
    rows = csv.DictReader((small / "statistics.csv").read_text().splitlines())
    (row,) = (each for each in rows if (each["split"], each["goal"]) == ("test_unseen", "sink"))
    straight, geodesic = [], []
    for document in read(small, "test_unseen"):
        (goals,) = (v for k, v in document["goals_by_category"].items() if k.endswith("_sink"))
        views = np.array([v["agent_state"]["position"] for g in goals for v in g["view_points"]])
        for episode in (each for each in document["episodes"] if each["object_category"] == "sink"):
            straight.append(np.linalg.norm(views - episode["start_position"], axis=1).min())
            geodesic.append(episode["info"]["geodesic_distance"])
    assert float(row["euclidean_m"]) == pytest.approx(np.mean(straight), abs=0.01)
    assert float(row["geodesic_m"]) == pytest.approx(np.mean(geodesic), abs=0.02)
    assert 4 * np.mean(geodesic) < float(row["steps"]) < 8 * np.mean(geodesic)
    place = {"scenes": small / "scenes", "episodes": small, "split": "test_unseen"}
    assert evaluate("oracle", "ObjectNav-v0", **place).metrics["success"]["mean"] == 1


def test_the_preset_picks_the_papers_scenes(small, tmp_path):
    document = gzip.decompress((small / "train/content/train-0000.json.gz").read_bytes()).decode()
    (content := tmp_path / "source/train/content").mkdir(parents=True)
    shutil.copy(small / "train/train.json.gz", content.parent)
    for name in ("0000000000a", *PAPER_SCENES):
        (content / f"{name}.json.gz").write_bytes(
            gzip.compress(document.replace("train-0000", name).encode(), 1)
        )
        (scene := tmp_path / "scenes/socialnav" / name).mkdir(parents=True)
        navmesh = small / "scenes/socialnav/train-0000/train-0000.navmesh"
        shutil.copy(navmesh, scene / f"{name}.navmesh")
    flags = [
        "--episodes",
        tmp_path / "source",
        "--scenes",
        tmp_path / "scenes",
        "--preset",
        "paper",
    ]
    subset(*flags, "--per-seen", 3, 1, 1, "--out", tmp_path / "out")
    for split, names in (("val", PAPER_SCENES[:6]), ("test_unseen", PAPER_SCENES[6:])):
        found = {each["scene_id"].split("/")[1] for each in episodes_of(tmp_path / "out", split)}
        assert found == set(names)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "larger than its source.* 140 episodes of each of chair, .* has 100 of chair"),
        (["--per-seen", 5, 1, 1], "it needs 8 scenes.* 6 scenes, at best none is left"),
        (["--categories", "bed"], "has 0 of bed"),
        (["--preset", "paper"], "needs the scene r47D5H71a5s; the source has train-0000"),
        (["--per-unseen", 0, 1], "counts must be 1 or more"),
    ],
)
def test_a_subset_larger_than_its_source_is_refused(flags, message, small, tmp_path):
    with pytest.raises(SystemExit, match=message):
        subset("--episodes", small, "--scenes", small / "scenes", "--out", tmp_path / "out", *flags)
    assert not [*tmp_path.iterdir()]


def test_files_from_a_later_release_are_refused(small, tmp_path):
    (document, _) = read(small, "val_unseen")
    assert document["socialnav_format_version"] == 1
    (later := tmp_path / "later.json").write_text(
        json.dumps(document | {"socialnav_format_version": 2})
    )
    with pytest.raises(ValueError, match="has format version 2; this release reads 1"):
        evaluate("oracle", scenes=small / "scenes", episodes=later)


def test_it_reads_habitats_own_files(maple, tmp_path):
    goals = Counter(each["object_category"] for each in episodes_of(maple["episodes"], "val"))
    flags = ["--split", "val", "--seen-scenes", 1, "--unseen-scenes", 0, "--per-seen", 1, 1, 1]
    place = ["--episodes", maple["episodes"], "--scenes", maple["scenes"], "--out", tmp_path]
    subset(*flags, *place, "--categories", goal := goals.most_common(1)[0][0])
    (episode,) = episodes_of(tmp_path, "test")
    assert episode["object_category"] == goal
    assert episode in episodes_of(maple["episodes"], "val")
