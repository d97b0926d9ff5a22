"""`socialnav evaluate` and `socialnav compare`."""

import sys
import traceback
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from socialnav_env.cli.flags import as_flag_value, env_flags, given_arguments
from socialnav_env.cli.terminal import interrupted_by_signals
from socialnav_env.evaluation import AgentError, Evaluation, Interrupted, compare, evaluate
from socialnav_env.evaluation.metrics import as_text
from socialnav_env.evaluation.results import REPORT_FILE, listed
from socialnav_env.evaluation.tables import TextTable
from socialnav_env.runtime.progress import progress_bar
from socialnav_env.sim.privileged import PRIVILEGED_SENSORS
from socialnav_env.sim.settings import Settings, settings_of

EnvFlags: Any = env_flags(
    {
        name: f"the agent's own, or else {as_flag_value(getattr(Settings, name))}"
        for name in settings_of("sensors", "robot")
    }
    | {"split": "val; test with --checkpoint best"}
    | dict.fromkeys(PRIVILEGED_SENSORS.values(), "by --privileged")
)


def evaluate_command(
    agent: str,
    /,
    *,
    out: Path,
    environment: EnvFlags,
    env: str | None = None,
    num_episodes: int | None = None,
    episodes_per_scene: int | None = None,
    sample: Literal["spread", "first"] = "spread",
    num_envs: int | None = None,
    python: str | None = None,
    seed: int = 0,
    seeds: int = 1,
    deterministic: bool = False,
    privileged: tuple[str, ...] = (),
    segmenter: str | None = None,
    checkpoint: str | None = None,
    terms: Annotated[tuple[str, ...] | None, tyro.conf.DisallowNone] = None,
    replays: int = 5,
    config: Path | None = None,
) -> None:
    """Score an agent, on val unless --split says otherwise, and write a report.

    Args:
        agent: random, forward, oracle, social-oracle, frontier, orca, social-force, dwa, mppi,
            pretrained, pretrained-detections, pretrained-lidar, pretrained-gru, a run folder, an
            exported .onnx file, or module:name.
        out: The folder for metrics.json, episodes.jsonl, video.mp4 and report.html.
        env: An id, or module:id for your own; by default the run's, or SocialObjectNav-v0.
        num_episodes: Play only this many.
        episodes_per_scene: Leave out all but this many of each scene's, its first.
        sample: Whether --num-episodes are spread over the scenes, or are the split's first.
        num_envs: Episodes played at once: by default 64 or more; 1 for your own function or object.
        python: Run your agent in this interpreter, which needs only NumPy: Python 3.8 or later.
        seed: The first seed. Each selects a draw of the people, and of sampled actions.
        seeds: How many to play every episode with.
        deterministic: Take a policy's likeliest action instead of sampling.
        privileged: Declare that the agent reads risk, social_compass, people_states or a sensor
            of your own.
        segmenter: Predict semantic and sge with this RedNet: a path, or pretrained.
        checkpoint: A run's steps of training, or best for the one with most SPL on val, which
            is then scored on test.
        terms: Your own rewards, sensors, metrics and endings, as file.py:name; or none.
        replays: Episodes shown in the report.
        config: A TOML file whose keys are these flags. Flags that are typed win.
    """
    options = {
        name: value for name, value in locals().items() if name not in ("environment", "config")
    }
    try:
        with interrupted_by_signals(), progress_bar("Evaluating", None) as show:
            options["on_progress"] = lambda done, total: show(done, f"{done} episodes", total)
            result = evaluate(**options, **given_arguments(environment))
    except AgentError as error:
        if ":" in agent and not python:  # the user's own code; another Python prints its own
            traceback.print_exception(error.__cause__)
        raise
    except Interrupted as error:
        print(f"socialnav evaluate: {error}", file=sys.stderr)
        raise
    except OSError as error:
        if hasattr(error, "evaluation"):
            _show(error.evaluation)
        raise
    _show(result)
    print(f"Report: {out / REPORT_FILE}")


def _show(result: Evaluation) -> None:
    seeds = len(result.seeds)
    header = ["Metric", "Mean", "95% interval", *(["Over seeds"] if seeds > 1 else [])]
    formats = result.formats
    rows = [[formats[n].label, *as_text(n, result.metrics[n], "", formats)] for n in formats]
    TextTable(header, [row[: len(header)] for row in rows]).show()
    print(
        f"{len(result.episodes) // seeds:,} episodes of {result.source}, "
        f"{len(result.skipped)} skipped as unreachable. {result.inputs}"
    )
    print(f"Changed from the defaults of {result.base_env}: {listed(result.changed_settings)}.")
    for caveat in result.caveats:
        print(caveat)
    if result.selection:
        print(f"The checkpoint with most SPL on val is that of step {result.checkpoint:,}.")


def compare_command(
    folders: tuple[str, ...],
    /,
    *,
    out: Path | None = None,
    episode: int | None = None,
    format: Literal["terminal", "markdown", "latex"] = "terminal",
    metrics: tuple[str, ...] = (),
    allow: tuple[str, ...] = (),
) -> None:
    """Print evaluations of the same episodes side by side, with paired differences from the first.

    Args:
        folders: Two or more from socialnav evaluate; or methods, each with an evaluation of each of
            its training runs, as in mine=a0,a1,a2 theirs=b0,b1,b2.
        out: A folder for a page, and for figures as PDF.
        episode: The one whose paths are drawn; by default, one that the first two end differently.
        format: Of the table.
        metrics: Any in metrics.json; by default the headline ones, and those of shared terms.
        allow: Settings of the task that may differ, such as num_people; or terms.
    """
    given = map(_as_method, folders)
    table = compare(*given, metrics=metrics or None, allow=allow, out=out, episode=episode)
    if format == "terminal":
        table.show()
    elif format == "markdown":
        encoding = sys.stdout.encoding or "utf-8"
        print(table.markdown().encode(encoding, "xmlcharrefreplace").decode(encoding), end="")
    else:
        print(table.latex(), end="")
    if out:
        print(f"The page and its figures are in {out}.", file=sys.stderr)


def _as_method(word: str) -> Path | dict[str, list[Path]]:
    """A folder's own name may have an equals sign."""
    name, is_method, folders = word.partition("=")
    if not is_method or Path(word).is_dir():
        return Path(word)
    return {name: [Path(each).expanduser() for each in folders.split(",") if each]}
