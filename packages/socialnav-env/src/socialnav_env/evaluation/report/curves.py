"""Learning curves."""

import io
from typing import Any

from socialnav_env.evaluation.metrics import REPORTED

Curves = dict[str, list[tuple[float, float]]]  # by metric: steps of training, and the value


def draw_curves(curves: Curves, selection: dict[int, float]) -> bytes:
    """An SVG picture, or nothing. `selection` is each checkpoint's SPL on `val`."""
    if not any(curves.values()):
        return b""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.2 * len(curves), 2.6), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for axes, (name, points) in zip(panels, curves.items(), strict=True):
        axes.plot(*zip(*points, strict=True), color="#1867dc", label="training")
        if name == "spl" and selection:
            axes.plot([*selection], [*selection.values()], "o", color="#d94831", label="val")
            axes.legend(frameon=False)
        dress_axes(axes, REPORTED[name].label if name in REPORTED else name)
    figure.savefig(file := io.BytesIO(), format="svg", transparent=True, metadata={"Date": None})
    return file.getvalue()


def dress_axes(axes: Any, title: str) -> None:
    """For curves over steps of training, once they are plotted."""
    from matplotlib.ticker import EngFormatter

    axes.set(title=title, xlabel="steps", xlim=0, ylim=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
