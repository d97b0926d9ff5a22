"""`socialnav train`."""

import contextlib
import errno
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from socialnav_agents import plan, run_logs
from socialnav_agents.auxiliary.catalogue import find_task
from socialnav_agents.ddppo.workers import WorkerLostError, join_workers
from socialnav_agents.learner_flags import LearnerFlags, given_settings
from socialnav_agents.methods import describe_defaults
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.run_folder import CONFIG_FILE
from socialnav_agents.training import Training, build_model, compile_images, precompile
from socialnav_env.cli import (
    env_flags,
    find_terms,
    given_arguments,
    handling_signals,
    imported,
    progress_bar,
)

STOP_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"

EnvFlags: Any = env_flags(describe_defaults())


def train(
    method: str,
    /,
    *,
    out: Path,
    environment: EnvFlags,
    learner: LearnerFlags,
    scale: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    init: str | None = None,
    env: str | None = None,
    num_envs: int | None = None,
    use_proximity: bool = False,
    varied: bool = False,
    critic_keys: tuple[str, ...] = (),
    segmenter: str | None = None,
    room_classifier: str | None = None,
    terms: tuple[str, ...] = (),
    auxiliary: tuple[str, ...] = (),
    compile: bool = False,
    wandb: str | None = None,
    config: Path | None = None,
) -> None:
    """Train an agent, in this process or in all that torchrun starts.

    Args:
        method: What is learned: forecast, gru, no_proximity, risk, compass, proximity, ye,
            reactive, lstm, smt, smtsc, semexp or waypoint_sac.
        out: A new folder for the run.
        scale: How large: laptop (the default), which suits two cores, gpu or paper.
        steps: Train for this many env steps in all; at paper scale, by default 125 million.
        minutes: Train for this long in all; at other scales, by default 10.
        seed: Of the network and of the order of episodes; by default 0.
        resume: Carry on the run in --out, with its own settings.
        init: Start from the weights, sensors and robot of pretrained, or of a run of the same
            method and scale.
        env: The environment's id; by default SocialObjectNav-v0, that of an --init that finds
            no objects, ObjectNav-v0 for semexp, or SocialLidarNav-v0 for waypoint_sac.
        num_envs: For each worker.
        use_proximity: Feed the privileged risk and social_compass to the policy.
        varied: Give three envs in eight other crowds, both behaviours and realistic noise.
        critic_keys: Observations that only the critic reads, such as risk or your own sensors.
        segmenter: The frozen RGB segmenter of the last four methods; by default the pretrained one.
        room_classifier: Likewise, for smtsc.
        terms: Your own rewards, sensors, metrics and endings, as file.py:name. --resume needs them.
        auxiliary: Tasks to add to the method's: names, or file.py:Class. --resume needs them again.
        compile: Pass the convolutions through torch.compile.
        wandb: Also log to this Weights & Biases project.
        config: A TOML file whose keys are these flags. Flags that are typed win.
    """
    with contextlib.ExitStack() as cleanup:
        tasks = [
            cleanup.enter_context(imported(name, "auxiliary task")) if ":" in name else name
            for name in auxiliary
        ]
        own_terms = cleanup.enter_context(find_terms(terms))
        request = plan.Request(
            method,
            given_arguments(environment),
            scale,
            steps,
            minutes,
            seed,
            env,
            num_envs,
            use_proximity,
            varied,
            critic_keys,
            segmenter,
            room_classifier,
            init,
            given_settings(learner),
            dict(map(find_task, tasks)),
            own_terms or (),
        )
        _run(request, out, resume, compile, wandb)


def _run(request: plan.Request, out: Path, resume: bool, compile: bool, wandb: str | None) -> None:
    config = (plan.resumed_config if resume else plan.new_config)(request, out)
    device = config.env_arguments["device"]
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise OSError(
            "--device cuda needs an NVIDIA GPU, its driver, a CUDA build of PyTorch and "
            "pip install 'socialnav-env[cuda]'; PyTorch finds no GPU here. Or give --device cpu"
        )
    if wandb:
        run_logs.import_wandb()

    with join_workers(device) as (rank, workers), _explained(out):
        if compile and device != "cpu":
            print("Compiling the convolutions, before the clock starts.", file=sys.stderr)
            precompile(build_model(config, rank, workers, request.tasks, request.terms))
        model = build_model(config, rank, workers, request.tasks, request.terms)
        if compile:
            compile_images(model)
        training = Training(config, out, model, resume)
        if rank == 0 and training.has_new_episodes:
            reason = "The scenes or the workers are not the checkpoint's"
            if config.method in MODULAR_METHODS:
                reason = f"A checkpoint of {config.method} holds no running episodes"
            print(f"{reason}, so new episodes begin.", file=sys.stderr)
        bar = progress_bar(f"Training on {device}", is_shown=rank == 0)
        with _stopping(training), bar as show:
            has_finished = training.run(show, wandb)
    if not has_finished:
        if rank == 0:
            print(
                f"Stopped early. The run is saved in {out}; --resume carries on.", file=sys.stderr
            )
        sys.exit(128 + training.stop_signal)
    if rank == 0:
        run = out if out.parent.parts else f"./{out}"  # which no built-in name can hide
        print(
            f"Trained for {model.num_timesteps:,} steps. Next: socialnav evaluate {run} --out DIR"
        )


def _stopping(training: Training) -> contextlib.AbstractContextManager[None]:
    """Signals ask the run to save and stop. A second Ctrl-C does not wait for that."""

    def ask_to_stop(number: int, _: object) -> None:
        if training.stop_signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        training.stop_signal = number

    return handling_signals(STOP_SIGNALS, ask_to_stop)


@contextlib.contextmanager
def _explained(out: Path) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            "the GPU has too little memory for this run; lower --num-envs or --resolution, or give "
            "a smaller --scale"
        ) from error
    except WorkerLostError as error:
        raise WorkerLostError(
            f"{error}. --resume carries on from the last checkpoint in {out}"
        ) from error
    except FloatingPointError as error:
        error.add_note(f"The files in {out} are from before it diverged")
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and (out / CONFIG_FILE).exists():
            error.add_note(f"The files in {out} are intact. Make room, and --resume carries on")
        raise
