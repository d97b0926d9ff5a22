"""A comparison's figures. Each takes the evaluations of each method, by its name."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch
from socialnav_env.evaluation.method_statistics import summarise_method
from socialnav_env.evaluation.metrics import REPORTED
from socialnav_env.evaluation.report.curves import dress_axes
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.evaluation.runner import playlist_options
from socialnav_env.render.floor_plan import FloorPlan
from socialnav_env.sim.simulator import ForEvaluation

Methods = Mapping[str, Sequence[Evaluation]]
CURVE_POINTS, PLAN_PIXELS = 100, 900
MARKERS = "osD^vP"  # beside the ten colours, so that they can be told apart in grey too
TOLERANCE_M = 0.01  # of a replayed path's length


def _legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Given by hand, since Matplotlib otherwise drops a name that starts with _."""
    place: Any = "outside lower center"
    figure.legend([*handles.values()], [*handles], loc=place, ncols=3, frameon=False)


def learning_curves(methods: Methods) -> Figure | None:
    """The mean over runs, in a band from the least to the most, for as long as all have trained."""
    names = [*dict.fromkeys(k for runs in methods.values() for k in runs[0].learning_curves)]
    if not names:
        return None
    figure, handles = Figure((3.2 * max(len(names), 2), 3), layout="constrained"), {}
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        for number, (method, runs) in enumerate(methods.items()):
            curves = [np.transpose(x) for run in runs if (x := run.learning_curves.get(name))]
            if curves:
                ends = max(each[0, 0] for each in curves), min(each[0, -1] for each in curves)
                steps = np.linspace(min(ends), ends[1], CURVE_POINTS)
                values = np.array([np.interp(steps, *each) for each in curves])
                (handles[method],) = axes.plot(steps, values.mean(axis=0), color=f"C{number}")
                band = values.min(axis=0), values.max(axis=0)
                axes.fill_between(steps, *band, color=f"C{number}", alpha=0.2, linewidth=0)
        dress_axes(axes, REPORTED[name].label if name in REPORTED else name)
    _legend(figure, handles)
    return figure


def success_against_collisions(methods: Methods) -> Figure:
    """Each method's mean with its intervals, and a dot for each run."""
    figure, handles = Figure((4.8, 4), layout="constrained"), {}
    axes, names = figure.subplots(), ("human_collision", "success")
    for number, (method, runs) in enumerate(methods.items()):
        summary = summarise_method([run.episodes for run in runs], names, REPORTED).values()
        means = [each["mean"] for each in summary]
        x, y = (abs(np.c_[each["ci95"] or [each["mean"]] * 2] - each["mean"]) for each in summary)
        style = MARKERS[number % len(MARKERS)]
        handles[method] = axes.errorbar(means[0], means[1], y, x, style, color=f"C{number}")
        dots = ([np.mean([each[name] for each in run.episodes]) for run in runs] for name in names)
        axes.plot(*dots, ".", color=f"C{number}", alpha=0.5)
    axes.set(xlabel=REPORTED[names[0]].label, ylabel=REPORTED[names[1]].label)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    _legend(figure, handles)
    return figure


def choose_episode(first: Evaluation, second: Evaluation, index: int | None) -> int:
    """Its place in their lists. By default, one of middling length that they end differently."""
    indices = [each["episode"] for each in first.episodes]
    if index is not None and index not in indices:
        raise ValueError(f"--episode {index} was not played; the first that was is {indices[0]}")
    pairs = enumerate(zip(first.episodes, second.episodes, strict=True))
    places = [n for n, (a, b) in pairs if a["outcome"] != b["outcome"]] or [*range(len(indices))]
    places.sort(key=lambda place: first.episodes[place]["start_distance"])
    return places[len(places) // 2] if index is None else indices.index(index)


def paths(methods: Methods, place: int) -> Figure:
    """Side by side, since people who react to the robot walk differently for each."""
    figure = Figure((8, 4.4), layout="constrained")
    for number, axes in enumerate(figure.subplots(1, 2)):
        method, (result, *_) = [*methods.items()][number]
        episode = result.episodes[place]
        plan, walkers, goals = _replay(result, episode)
        axes.imshow(plan.image, alpha=0.6)
        axes.plot(*np.transpose(plan.pixels(goals)), "*" if len(goals) == 1 else ",", color="green")
        for order, trail in reversed([*enumerate(walkers)]):
            if len(trail := trail[plan.is_on_storey(trail)]):
                x, y = np.transpose(plan.pixels(trail))
                colour, style = ("0.25", ":") if order else (f"C{number}", "-")
                axes.plot(x, y, style, color=colour, marker="o", markevery=[len(x) - 1])
        outcome = episode["outcome"].replace("_", " ")
        axes.set_title(f"{method}: {outcome} after {episode['steps']} steps", size="medium")
        axes.set_axis_off()
    figure.supxlabel(f"Episode {episode['episode']} in {episode['scene']}", size="medium")
    return figure


def _replay(result: Evaluation, episode: dict[str, Any]) -> tuple[FloorPlan, NDArray, NDArray]:
    """The plan; (walkers, steps, 3) positions, with the robot's first; and (n, 3) of the goal."""
    if ":" in result.settings["crowd"]:
        raise ValueError("their crowd model is your own code, which a comparison does not import")
    blind = {"sensors": (), "device": "cpu", "evaluation": ForEvaluation(())}
    with contextlib.closing(EnvBatch(1, None, "rgb_array", result.settings | blind)) as env:
        simulator = env.simulator
        robots, people = simulator.state.robots, simulator.state.people
        options = playlist_options(simulator.settings, [episode["episode"]], episode["seed"])
        env.reset(simulator.all_envs, np.random.default_rng(0), True, options)
        loaded, goal = simulator.scene_of(0), robots["episode"]["goal"][0]
        positions = [np.vstack([robots["position"], people["position"][0]])]
        for action in episode["actions"]:
            has_ended = env.step(action if isinstance(action, list) else int(action))[0].endings
            positions.append(np.vstack([robots["position"], people["position"][0]]))
            if has_ended:
                break
        if abs(robots["path_length"][0] - episode["path_length"]) > TOLERANCE_M:
            raise ValueError("the episode no longer plays as it did; its scene may have changed")
        goals = simulator.state.targets["position"][0]
        if simulator.dataset.goal_names:
            goals = loaded.fields.goals["position"][slice(*loaded.fields.goal_starts[goal:][:2])]
        plan = FloorPlan(loaded.scene, positions[0][0, 1], PLAN_PIXELS)
        return plan, np.stack(positions, axis=1), goals.copy()
