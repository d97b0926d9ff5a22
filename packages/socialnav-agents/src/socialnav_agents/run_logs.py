"""Where a run's figures go: the console, CSV, TensorBoard, and Weights & Biases."""

import csv
import io
import sys
import time
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import (
    HumanOutputFormat,
    KVWriter,
    Logger,
    TensorBoardOutputFormat,
)
from torch.utils.tensorboard import SummaryWriter

from socialnav_agents.ddppo.outputs import LONGEST_KEY
from socialnav_agents.run_folder import CSV_FILE, STEPS_COLUMN, read_progress
from socialnav_env.cli import write_whole

SECONDS_BETWEEN_TABLES = 60


def make_logger(
    folder: Path, steps: int, config: dict[str, Any], wandb_project: str | None
) -> Logger:
    """Figures from after `steps` are dropped, since a resumed run takes those steps again."""
    writers = [_Console(), _Csv(folder / CSV_FILE, steps), _TensorBoard(folder, steps)]
    if wandb_project:
        writers.append(_WeightsAndBiases(folder, config, wandb_project))
    return Logger(str(folder), writers)


def import_wandb() -> Any:
    try:
        import wandb
    except ModuleNotFoundError:
        raise ModuleNotFoundError("--wandb needs pip install 'socialnav-agents[wandb]'") from None
    return wandb


class _Console(KVWriter):
    """The first figures, the last, and some between."""

    def __init__(self) -> None:
        self._table, self._next_time = HumanOutputFormat(sys.stdout, LONGEST_KEY), 0.0
        self._unshown: Any = None

    def write(self, key_values: dict[str, Any], key_excluded: dict, step: int = 0) -> None:
        self._unshown = dict(key_values), dict(key_excluded), step
        if time.monotonic() >= self._next_time:
            self.close()

    def close(self) -> None:
        if self._unshown:
            self._table.write(*self._unshown)
        self._unshown, self._next_time = None, time.monotonic() + SECONDS_BETWEEN_TABLES


class _Csv(KVWriter):
    """SB3's own would empty the file of a resumed run."""

    def __init__(self, path: Path, steps: int) -> None:
        self._path = path
        self._columns: list[str] = [STEPS_COLUMN]
        self._rewrite(steps)

    def write(self, key_values: dict[str, Any], key_excluded: dict, step: int = 0) -> None:
        if new := sorted(set(key_values) - set(self._columns)):
            self._columns += new
            self._rewrite(step)
        with self._path.open("a", newline="") as file:
            csv.DictWriter(file, self._columns).writerow(key_values)

    def _rewrite(self, last_step: int) -> None:
        rows, text = read_progress(self._path.parent), io.StringIO()
        self._columns = [*dict.fromkeys([*(rows[0] if rows else ()), *self._columns])]
        writer = csv.DictWriter(text, self._columns)
        writer.writeheader()
        writer.writerows(row for row in rows if float(row[STEPS_COLUMN]) <= last_step)
        write_whole(self._path, text.getvalue().encode())

    def close(self) -> None:
        pass


class _TensorBoard(TensorBoardOutputFormat):
    def __init__(self, folder: Path, steps: int) -> None:
        self.writer, self._is_closed = SummaryWriter(str(folder), purge_step=steps + 1), False


class _WeightsAndBiases(KVWriter):
    def __init__(self, folder: Path, config: dict[str, Any], project: str) -> None:
        self._run = import_wandb().init(
            project=project,
            name=folder.name,
            id=config["id"],
            resume="allow",
            dir=folder,
            config=config,
        )

    def write(self, key_values: dict[str, Any], key_excluded: dict, step: int = 0) -> None:
        self._run.log(dict(key_values), step)

    def close(self) -> None:
        self._run.finish()
