"""`socialnav train`."""

import math
import signal
import sys
from pathlib import Path

from socialnav_agents.methods import find_recipe
from socialnav_agents.training import Training
from socialnav_env.cli import EnvFlags, given_arguments, progress_bar

DEFAULT_MINUTES = 10.0


def train(
    method: str,
    /,
    *,
    out: Path,
    environment: EnvFlags,
    scale: str = "laptop",
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    env: str = "SocialObjectNav-v0",
) -> None:
    """Train an agent.

    Args:
        method: What is learned: gru.
        out: A new folder for the run.
        scale: How large: laptop, which suits two cores.
        steps: Train for this many env steps.
        minutes: Train for this long; 10 unless --steps is given.
        seed: Of the network and of the order of episodes.
        env: The environment's id.
    """
    if steps is not None and minutes is not None:
        raise ValueError("give --steps or --minutes, not both")
    for name, value in (("steps", steps), ("minutes", minutes)):
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"--{name} {value} is not accepted; give a number above 0")
    if not 0 <= seed < 2**31:
        raise ValueError(f"--seed {seed} is not accepted; give 0 to {2**31 - 1}")
    recipe = find_recipe(method, scale, given_arguments(environment))
    minutes = None if steps else minutes or DEFAULT_MINUTES
    training = Training(recipe, env, out, seed, steps, minutes, {"method": method, "scale": scale})

    # A scheduler's request to stop is met like Ctrl-C, so that the policy is saved.
    usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as bar:
            task = bar.add_task("Training", total=1, note="")

            def show(done: float, note: str) -> None:
                # A log file cannot show a bar, so it gets a line for each tenth.
                is_new_tenth = int(10 * done) > int(10 * bar.tasks[0].completed)
                if is_new_tenth and not bar.console.is_terminal:
                    bar.console.print(f"{done:.0%}: {note}")
                bar.update(task, completed=done, note=note)

            training.run(show)
    except KeyboardInterrupt:
        print(f"Stopped early. The run so far is in {out}.", file=sys.stderr)
        raise
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
    print(f"Trained for {training.num_timesteps:,} steps. Next: socialnav evaluate {out} --out DIR")
