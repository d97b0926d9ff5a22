"""`socialnav reproduce`."""

import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Literal

from socialnav_agents import run_folder
from socialnav_agents.reproduction.papers import PAPERS
from socialnav_agents.reproduction.study import Study
from socialnav_agents.reproduction.write_up import write_up
from socialnav_env.cli import available_cores, progress_bar, write_whole

STUDY_FILE = "study.json"


def reproduce(
    *,
    out: Path,
    papers: tuple[Literal["thesis", "smtsc"], ...] = ("thesis", "smtsc"),
    scale: Literal["laptop", "gpu", "paper"] = "laptop",
    seeds: int = 2,
    steps: int | None = None,
    num_episodes: int | None = None,
    jobs: int | None = None,
) -> None:
    """Rerun the papers' experiments and write their tables. Run it again to carry on.

    Args:
        out: The folder for the runs, their evaluations, and each paper's tables.md and curves.png.
        papers: Which to rerun.
        scale: As for socialnav train.
        seeds: Runs of each method. More can be added later.
        steps: Of each run; at laptop scale, by default 2 million for the thesis and 1 for smtsc.
        num_episodes: Score only this many of each split's episodes.
        jobs: Runs at once: by default one for each core at laptop scale, and otherwise one.
    """
    counts = {"seeds": seeds, "steps": steps, "num-episodes": num_episodes, "jobs": jobs}
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ValueError(f"--{name} {count} is not accepted; give a number above 0")
    jobs = jobs or (available_cores() if scale == "laptop" else 1)
    threads = max(1, available_cores() // jobs)
    studies = [
        Study(paper, out / name, scale, steps or paper.steps[scale], seeds, num_episodes, threads)
        for name, paper in PAPERS.items()
        if name in papers
    ]
    with run_folder.hold(out):
        studies = [*map(_claim_folder, studies)]
        _finish(studies, jobs)
        for study in studies:
            print(f"{study.paper.title}: {write_up(study)}")


def _claim_folder(study: Study) -> Study:
    """Results from different budgets or samples of episodes must never share a table."""
    terms = {"scale": study.scale, "steps": study.steps, "num_episodes": study.num_episodes}
    if not (study.folder / STUDY_FILE).exists():
        if study.folder.exists() and any(study.folder.iterdir()):
            raise FileExistsError(f"{study.folder} holds something else; give another --out")
        text = json.dumps(
            {"format_version": run_folder.FORMAT_VERSION, "sample": study.sample} | terms
        )
        write_whole(study.folder / STUDY_FILE, text.encode())
    begun = run_folder.read_json(study.folder, STUDY_FILE, "a study")
    for name, value in terms.items():
        if begun.get(name) != value:
            raise ValueError(
                f"{study.folder} was begun with {name}={begun.get(name)}, so it cannot carry on "
                f"with {value}; give another --out"
            )
    return replace(study, sample=begun.get("sample", "first"))  # as in the first release


def _finish(studies: list[Study], jobs: int) -> None:
    for study in studies:
        study.make_dataset()
    pool = ThreadPoolExecutor(jobs)
    try:
        pending = [pool.submit(each.finish, *job) for each in studies for job in each.jobs]
        with progress_bar("Training and scoring", len(pending)) as show:
            for count, finished in enumerate(as_completed(pending), 1):
                finished.result()
                show(count, f"{count} of {len(pending)} agents")
    finally:
        pool.shutdown(cancel_futures=True)
