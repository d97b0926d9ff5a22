"""One paper's runs and evaluations. Each is a `socialnav` command, skipped once it is done."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from socialnav_agents import run_folder
from socialnav_agents.reproduction.papers import Paper, Score
from socialnav_agents.run_config import RunConfig
from socialnav_env.evaluation import METRICS_FILE, Evaluation

# The thesis' tables score training houses too, so runs keep to as many as `test` has.
TRAINING_HOUSES, EPISODES_PER_HOUSE = 100, 10
LOG_FILE, SELECTION = "commands.log", "val"


@dataclass(frozen=True)
class Study:
    paper: Paper
    folder: Path
    scale: str
    steps: int
    seeds: int
    num_episodes: int | None  # of an evaluation; by default the whole split
    threads: int  # of each command
    sample: str = "spread"  # how a part of a split is chosen

    @property
    def jobs(self) -> list[tuple[str, int]]:
        """Agents and seeds. Seed by seed, so that a study that is cut short has every agent."""
        agents = dict.fromkeys([*self.paper.learners, *(s.agent for s in self.paper.scores)])
        return [(a, seed) for seed in range(self.seeds) for a in agents if seed in self.seeds_of(a)]

    def seeds_of(self, agent: str) -> range:
        return range(self.seeds if agent in self.paper.learners else 1)

    def run_of(self, agent: str, seed: int) -> Path:
        return self.folder / agent / f"seed-{seed}" / "run"

    def result(self, score: Score, seed: int) -> Evaluation:
        return Evaluation.read(self.run_of(score.agent, seed).with_name(score.folder))

    def selection(self, agent: str, seed: int) -> Evaluation:
        return Evaluation.read(self.run_of(agent, seed).with_name(SELECTION))

    def make_dataset(self) -> None:
        if self.paper.uses_small_dataset and not (dataset := self.folder / "dataset").exists():
            self._call(self.folder, ["episodes", "subset", "--out", dataset])

    def finish(self, agent: str, seed: int) -> None:
        """Train the agent, unless it is a baseline, and take each of its scores."""
        run = self.run_of(agent, seed)
        player: list[object] = [agent]
        if agent in self.paper.learners:
            self._train(agent, seed)
            player = [run]
            if self.paper.chooses_checkpoint:
                self._evaluate(
                    run.with_name(SELECTION), [run, "--checkpoint", "best", "--split", SELECTION]
                )
                player += ["--checkpoint", self.selection(agent, seed).checkpoint]
        for score in self.paper.scores:
            if score.agent == agent:
                words = [*player, "--env", score.env, "--split", score.split]
                if score.labels == "predicted":
                    words += ["--segmenter", "pretrained"]
                if score.split == "train":
                    words += ["--num-scenes", TRAINING_HOUSES]
                    words += ["--episodes-per-scene", EPISODES_PER_HOUSE]
                self._evaluate(run.with_name(score.folder), words)

    def _train(self, agent: str, seed: int) -> None:
        run, (method, env) = self.run_of(agent, seed), self.paper.learners[agent]
        has_begun = (run / run_folder.CONFIG_FILE).exists()
        if has_begun and RunConfig.read(run).steps_done >= self.steps:
            return
        words = ["train", method, "--out", run, "--env", env, "--seed", seed]
        words += ["--scale", self.scale, "--steps", self.steps, *self._place]
        if not self.paper.uses_small_dataset:
            words += ["--num-scenes", TRAINING_HOUSES]
        self._call(run.parent, [*words, "--resume"] if has_begun else words)

    def _evaluate(self, out: Path, words: list[object]) -> None:
        if (out / METRICS_FILE).exists():
            return
        shutil.rmtree(out, ignore_errors=True)  # what an interrupted one left
        limit = ["--num-episodes", self.num_episodes] if self.num_episodes else []
        words = ["evaluate", *words, "--out", out, "--replays", 0, *limit, *self._place]
        words += ["--sample", self.sample]
        self._call(out.parent, words)

    @property
    def _place(self) -> list[object]:
        dataset = self.folder / "dataset"
        files = ["--scenes", dataset / "scenes", "--episodes", dataset]
        return ["--num-threads", self.threads, *(files if self.paper.uses_small_dataset else [])]

    def _call(self, folder: Path, words: list[object]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        arguments = [*map(str, words)]
        with (folder / LOG_FILE).open("a", encoding="utf-8") as log:
            print(f"$ socialnav {shlex.join(arguments)}", file=log, flush=True)
            ended = subprocess.run(
                [sys.executable, "-m", "socialnav_env", *arguments],
                env=os.environ | {"OMP_NUM_THREADS": str(self.threads)},
                stdout=log,
                stderr=log,
            )
        if ended.returncode:
            reason = (folder / LOG_FILE).read_text("utf-8", "replace").splitlines()[-1]
            raise ChildProcessError(
                f"a command in {folder / LOG_FILE} ended with status {ended.returncode}: {reason}"
            )
