"""A comparison as one self-contained page, with its figures beside it as PDF."""

import io
from pathlib import Path
from typing import Any

import matplotlib

from socialnav_env.evaluation.report import figures
from socialnav_env.evaluation.report.page import fill_template
from socialnav_env.evaluation.results import claim_folder
from socialnav_env.evaluation.tables import TextTable
from socialnav_env.runtime.folders import write_whole

PAGE_FILE, TABLE_FILE = "comparison.html", "table.tex"
CAPTIONS = {
    "success_collisions.pdf": "Means with their 95% intervals, and a dot for each run.",
    "learning_curves.pdf": "Training episodes. A band runs from the least of the runs to the most.",
    "paths.pdf": "The first run of each. People are dotted, a disc is where a path ends, and the "
    "goal is green.",
}
# Names stay text. Publishers refuse Type 3 fonts, which are Matplotlib's default.
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}


def write_comparison(
    table: TextTable, methods: figures.Methods, episode: int | None, folder: Path
) -> None:
    first, second = [runs[0] for runs in methods.values()][:2]
    place, omitted = figures.choose_episode(first, second, episode), ""
    files = PAGE_FILE, TABLE_FILE, *CAPTIONS
    with claim_folder(folder, files, "comparison"), matplotlib.rc_context(STYLE):
        drawn = [figures.success_against_collisions(methods), figures.learning_curves(methods)]
        try:
            drawn.append(figures.paths(methods, place))
        except (OSError, ValueError) as error:  # as when the scenes are on another machine
            omitted = f"The paths could not be drawn: {error}."
        pictures = []
        for (name, caption), figure in zip(CAPTIONS.items(), drawn, strict=False):
            if figure:
                figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=200)
                figure.savefig(svg := io.BytesIO(), format="svg", dpi=150)
                write_whole(folder / name, pdf.getvalue())
                pictures.append((name, caption, svg.getvalue()))
        content = {"table": table, "env": first.env, "pictures": pictures, "omitted": omitted}
        write_whole(folder / TABLE_FILE, table.latex().encode(errors="replace"))
        write_whole(folder / PAGE_FILE, fill_template("comparison.html.jinja", **content))
