"""`socialnav evaluate`."""

from importlib.metadata import entry_points
from pathlib import Path

from rich.console import Console
from rich.table import Table

from socialnav_env.cli.flags import EnvFlags, given_arguments
from socialnav_env.evaluation import Agent, evaluate, report, video
from socialnav_env.evaluation.baselines import BASELINES
from socialnav_env.runtime.progress import progress_bar

AGENTS_GROUP = "socialnav.agents"


def evaluate_command(
    agent: str,
    /,
    *,
    out: Path,
    environment: EnvFlags,
    env: str | None = None,
    num_episodes: int | None = None,
    num_envs: int = 64,
    seed: int = 0,
    deterministic: bool = False,
    replays: int = 5,
) -> None:
    """Score an agent, on val unless --split says otherwise, and write a report.

    Args:
        agent: random, forward, oracle, or a run folder.
        out: The folder for metrics.json, episodes.jsonl, video.mp4 and report.html.
        env: The environment's id; by default the run's, or SocialObjectNav-v0.
        num_episodes: Play only the split's first episodes.
        num_envs: Episodes played at once.
        seed: Selects the stream that actions are sampled from.
        deterministic: Take a policy's likeliest action instead of sampling.
        replays: Episodes shown in the video.
    """
    for name in (report.METRICS_FILE, report.EPISODES_FILE, report.VIDEO_FILE, report.REPORT_FILE):
        if (out / name).exists():
            raise FileExistsError(f"{out / name} exists; give --out a folder with no evaluation")
    if replays < 0:
        raise ValueError(f"--replays {replays} is not accepted; give 0 or more")
    player = _find_agent(agent, deterministic)
    out.mkdir(parents=True, exist_ok=True)

    with progress_bar() as bar:
        task = bar.add_task("Evaluating", total=None, note="")

        def show(finished: int, total: int) -> None:
            bar.update(task, completed=finished, total=total, note=f"{finished} episodes")

        arguments = given_arguments(environment)
        result = evaluate(player, env, num_episodes, num_envs, seed, show, **arguments)
        metrics = report.write_results(result, out)
        if chosen := video.choose_replays(result.episodes, replays):
            task = bar.add_task("Filming", total=len(chosen), note="")
            video.write_video(result, chosen, out / report.VIDEO_FILE, lambda: bar.advance(task))
    report.write_report(result, metrics, chosen, out)

    table = Table("Metric", "Mean", "95% interval")
    for row in report.metric_rows(metrics):
        table.add_row(*row)
    Console().print(table)
    about = metrics["evaluation"]
    print(
        f"{about['episodes']} episodes of {result.settings.split}, {len(result.skipped)} skipped "
        f"as unreachable. Semantic labels: {about['semantic']}. Privileged input: "
        f"{', '.join(result.privileged) or 'none'}.\nReport: {out / report.REPORT_FILE}"
    )


def _find_agent(name: str, deterministic: bool) -> Agent:
    if name in BASELINES:
        return BASELINES[name]()
    if not Path(name).is_dir():
        raise ValueError(
            f"agent {name!r} is not accepted; give {', '.join(BASELINES)} or a run folder"
        )
    for loader in entry_points(group=AGENTS_GROUP, name="run"):
        return loader.load()(Path(name), deterministic)
    raise ValueError(f"evaluating the run in {name} needs the socialnav-agents package")
