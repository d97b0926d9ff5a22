"""`socialnav export`."""

import contextlib
import importlib.util
import logging
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from torch import Tensor

from socialnav_agents import run_folder
from socialnav_agents.loading import load
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.policies.export_graph import ExportGraph
from socialnav_agents.run_config import RunConfig
from socialnav_env import PRIVILEGED_SENSORS, Sensor, __version__
from socialnav_env.cli import write_whole
from socialnav_env.evaluation import OnnxPolicy

OPSET = 18
TRACED_ENVS, CHECKED_ENVS = 2, 3  # PyTorch would take a batch of 1 for a constant
LARGEST_INPUT = 3  # of random ones; the bounds of `gps` would saturate every layer
TOLERANCE = 1e-3  # rounding differs by about 1e-5, and a wrong operator by far more

Inputs = tuple[dict[str, Tensor], Tensor, Tensor]  # observations, the state and `is_first`


def export(run: str, /, *, out: Path, checkpoint: int | None = None) -> None:
    """Write a run's policy as one ONNX file, with its preprocessing, state and settings.

    Args:
        run: A folder from `socialnav train`, or a shipped agent such as pretrained.
        out: A new .onnx file.
        checkpoint: The steps of one of the run's checkpoints; by default, its latest weights.
    """
    if not all(map(importlib.util.find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise ModuleNotFoundError("exporting needs pip install 'socialnav-agents[onnx]'")
    if Path(out).exists():
        raise FileExistsError(f"{out} exists, and is never overwritten; give another --out")
    if Path(out).suffix.lower() != ".onnx":
        raise ValueError(f"--out {out} is not accepted; give a name that ends in .onnx")
    config = RunConfig.read(run_folder.find_run(run))
    if config.method in MODULAR_METHODS:
        raise ValueError(f"{config.method} cannot be exported, since it is not one network")
    policy: Any = load(run, checkpoint, "cpu").policy
    sensors = _sensors_of(config, policy.observation_space)
    graph = ExportGraph(policy, sensors).eval().requires_grad_(False)
    model = _convert(graph, _random_inputs(graph, sensors, TRACED_ENVS))
    model.producer_name, model.producer_version = "socialnav", __version__
    for key, value in OnnxPolicy.metadata_for(config.record()).items():
        model.metadata_props.add(key=key, value=value)
    data = model.SerializeToString()
    _check(OnnxPolicy(data, "the export"), graph, _random_inputs(graph, sensors, CHECKED_ENVS))
    write_whole(Path(out), data)
    print(f"Wrote {out}, {len(data) / 1e6:.1f} MB. It reads {', '.join(sensors)}.")


def _sensors_of(config: RunConfig, space: spaces.Dict) -> dict[str, spaces.Space]:
    """The observations that the actions depend on, before SB3 moves their channels."""
    unread = {"instance", *PRIVILEGED_SENSORS, *config.critic_keys} - set(config.privileged)
    sensors = {name: each for name, each in space.items() if name not in unread}
    if "rgb" in sensors:
        sensors["rgb"] = spaces.Box(0, 255, (*config.env_arguments["resolution"], 3), np.uint8)
    return sensors | {name: Sensor.space_from(term) for name, term in config.own_sensors.items()}


def _random_inputs(graph: ExportGraph, sensors: Mapping[str, spaces.Space], envs: int) -> Inputs:
    """With the state that one such step leaves. An episode begins in the first env alone."""

    def draw(space: spaces.Space, seed: int) -> Tensor:
        if isinstance(space, spaces.Box) and space.dtype.kind == "f":
            low, high = np.clip([space.low, space.high], -LARGEST_INPUT, LARGEST_INPUT)
            space = spaces.Box(low, high, dtype=space.dtype.type)
        (batch := batch_space(space, envs)).seed(seed)
        return torch.as_tensor(batch.sample())

    first, second = ({name: draw(x, seed) for name, x in sensors.items()} for seed in range(2))
    outputs = graph(first, graph.policy.initial_state(envs), torch.ones(envs, dtype=torch.bool))
    return second, outputs["next_state"], torch.arange(envs) == 0


def _convert(graph: ExportGraph, inputs: Inputs) -> Any:
    """An `onnx.ModelProto` that holds its weights, and takes a batch of any size."""
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    observations, batch = inputs[0], {0: "batch"}
    input_names, output_names = [*observations, "state", "is_first"], [*graph(*inputs)]
    if taken := observations.keys() & {"state", "is_first", *output_names}:
        raise ValueError(f"the sensor {min(taken)!r} has a name that an exported file needs")
    try:
        with _quiet_exporter():
            program: Any = torch.onnx.export(
                graph,
                inputs,
                input_names=input_names,
                output_names=output_names,
                dynamic_shapes=(dict.fromkeys(observations, batch), batch, batch),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = str(cause).strip().partition("\n")[0]
        raise ValueError(f"PyTorch cannot convert this policy to ONNX: {reason}") from error
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the user's paths
    return program.model_proto


@contextlib.contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of its own deprecations, and of packages that no policy here uses."""
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous)


def _check(exported: OnnxPolicy, graph: ExportGraph, inputs: Inputs) -> None:
    """Refuse a file that onnxruntime runs otherwise than PyTorch runs the policy."""
    observations, state, is_first = inputs
    arrays = {name: each.numpy() for name, each in observations.items()}
    found = exported.step(arrays, state.numpy(), is_first.numpy())
    for name, expected in graph(*inputs).items():
        # Rounding may break a tie between discrete actions either way.
        if expected.is_floating_point() and not np.allclose(
            found[name], expected.numpy(), TOLERANCE, TOLERANCE
        ):
            raise ValueError(f"in ONNX this policy gives another {name}, so nothing was written")
