"""Perception networks as files: ours, the published RedNet checkpoint, and ImageNet encoders."""

import json
import pickle
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from socialnav_agents.perception.rednet import SIZES, RedNet, with_people
from socialnav_agents.perception.rooms import RoomClassifier
from socialnav_agents.run_folder import FORMAT_VERSION, of_this_version, require_finite
from socialnav_env.cli import write_whole

Network = RedNet | RoomClassifier
KINDS = {kind.__name__: kind for kind in (RedNet, RoomClassifier)}
NETWORK_FILE = "network.safetensors"
PUBLISHED = {"kind": "RedNet", "arguments": {"size": "paper"}, "resolution": (480, 640)}


def describe(network: Network) -> dict[str, Any]:
    """What `build` needs, as JSON."""
    kind = {"kind": type(network).__name__, "resolution": network.resolution}
    return kind | {"arguments": network.arguments}


def build(description: dict[str, Any]) -> Network:
    network = KINDS[description["kind"]](**description["arguments"])
    height, width = description["resolution"]
    network.resolution = int(height), int(width)
    return network.eval().to(memory_format=torch.channels_last)


def save_network(network: Network, path: Path) -> None:
    """Convolutions are kept in 16 bits, which halves the file."""
    weights = {
        name: (values.half() if values.ndim == 4 else values).contiguous()
        for name, values in network.state_dict().items()
    }
    about = json.dumps({"format_version": FORMAT_VERSION, **describe(network)})
    write_whole(path, safetensors.torch.save(weights, {"socialnav": about}))


def load_network(path: Path | str) -> Network:
    """From `segment train`'s folder or file, or the published checkpoint. No pickled code runs."""
    path = Path(path) / NETWORK_FILE if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} does not exist; give a folder from `socialnav segment train`, or a checkpoint"
        )
    try:
        if path.suffix == ".safetensors":
            with safetensors.safe_open(path, "pt") as file:
                about = (file.metadata() or {}).get("socialnav")
            weights = safetensors.torch.load_file(path)
        else:
            about, checkpoint = None, torch.load(path, "cpu", weights_only=True)
            weights = checkpoint.get("model_state", checkpoint)
        weights = {name.removeprefix("module."): x.detach() for name, x in weights.items()}
        network = build(of_this_version(json.loads(about), path) if about else PUBLISHED)
    except pickle.UnpicklingError as error:
        raise ValueError(f"{path} holds more than weights, and code is never unpickled") from error
    except (
        safetensors.SafetensorError, RuntimeError, LookupError, TypeError, AttributeError, EOFError
    ) as error:  # fmt: skip
        raise ValueError(f"{path} does not hold a network's weights: {error!r}") from error
    require_finite(weights, path)
    _assign(network, with_people(weights), path)
    return network


def _assign(network: Network, weights: dict[str, Tensor], path: Path) -> None:
    expected = f"a {type(network).__name__} of size {network.size!r}"
    own = network.state_dict()
    for name, values in own.items():
        if name not in weights and not name.endswith("num_batches_tracked"):
            raise ValueError(f"{path} lacks {name}; {expected} has it, of shape {(*values.shape,)}")
        if (shape := weights.get(name, values).shape) != values.shape:
            raise ValueError(
                f"{path}: {name} has shape {(*shape,)}, but {expected} has {(*values.shape,)}"
            )
    if extra := sorted(set(weights) - set(own)):
        raise ValueError(f"{path} has {extra[0]}, which {expected} does not")
    network.load_state_dict(own | weights)


def start_from_imagenet(network: Network) -> None:
    """Fill the encoders from Hugging Face. A small one takes each layer's first channels."""
    from huggingface_hub import hf_hub_download

    file = hf_hub_download(SIZES[network.size].encoder.imagenet, "model.safetensors")
    source = safetensors.torch.load_file(file)
    source["conv1_d.weight"] = source["conv1.weight"].sum(dim=1, keepdim=True)  # as if it were grey
    for name, values in network.state_dict().items():
        layer, _, rest = name.partition(".")
        found = source.get(name, source.get(f"{layer.removesuffix('_d')}.{rest}"))
        if layer in network.encoders and found is not None:
            values.copy_(found[tuple(map(slice, values.shape))])
