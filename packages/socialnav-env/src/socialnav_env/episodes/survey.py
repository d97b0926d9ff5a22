"""Which scene each episode of a split is set in, found without parsing the episodes."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.habitat_files import read_episode_file, read_text
from socialnav_env.runtime.disk_cache import Arrays, cached_arrays
from socialnav_env.runtime.launch import available_cores
from socialnav_env.runtime.progress import progress_bar

_ENTRY = re.compile(rb'"scene_id"\s*:\s*"([^"\\]*)"')
_START = b'"start_position"'  # once in each episode

Survey = tuple[list[str], NDArray[np.int32]]  # a file's scene ids, and each episode's among them


def survey(paths: list[Path]) -> list[Survey]:
    bar, found = progress_bar("Counting episodes", len(paths), transient=True), []
    with bar as show, ThreadPoolExecutor(available_cores()) as threads:
        for each in threads.map(_survey_one, paths):
            found.append(each)
            show(len(found))
    return found


def _survey_one(path: Path) -> Survey:
    def count() -> Arrays:
        text = read_text(path)
        # Nearly every file is set in one scene, and then counting its id counts its episodes.
        if (entry := _ENTRY.search(text)) and (total := text.count(_START)) == text.count(entry[0]):
            scenes, owners = [entry[1].decode(errors="replace")], np.zeros(total, np.int32)
        else:
            file = read_episode_file(path)
            scenes, owners = file.scenes, file.rows["scene"]
        return {"scenes": np.array(scenes, str), "owners": owners}

    arrays = cached_arrays("survey 2", [path], count)
    return arrays["scenes"].tolist(), arrays["owners"]
