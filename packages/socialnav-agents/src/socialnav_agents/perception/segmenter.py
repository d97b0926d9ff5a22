"""A RedNet as the segmenter that an env or an evaluation takes."""

from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.utils import get_device
from torch import nn

from socialnav_agents.perception.encoder import fold_batch_norms
from socialnav_agents.perception.frames import depth_planes_of, planes_of
from socialnav_agents.perception.rednet import LABELS, RedNet
from socialnav_agents.perception.weights import NETWORK_FILE, load_network
from socialnav_agents.precision import has_fast_bfloat16
from socialnav_agents.run_folder import SHIPPED
from socialnav_agents.threads import map_on_threads
from socialnav_env.evaluation import refuse_namesake

PIXELS_AT_ONCE = {"cpu": 2**19, "cuda": 2**23}  # for each of a CPU's threads, or for a GPU


def find_rednet_file(source: Path | str) -> Path:
    if source != "pretrained":
        return Path(source)
    refuse_namesake(source, NETWORK_FILE)
    return SHIPPED / "segmenter.safetensors"


class RedNetSegmenter:
    """A RedNet as the `segmenter` of an env or an evaluation.

    Args:
        source: "pretrained"; a folder or file from `socialnav segment train`, or the published
            checkpoint; or a `RedNet`, which is copied.
        device: Of the network, as in SB3.
        mixed_precision: Run in bfloat16; by default, on a CPU that has instructions for it.
    """

    takes_gpu_arrays = True

    def __init__(
        self,
        source: Path | str | RedNet = "pretrained",
        device: str = "auto",
        mixed_precision: bool | None = None,
    ) -> None:
        self.name = "RedNet" if isinstance(source, nn.Module) else str(source)
        network = source if isinstance(source, RedNet) else load_network(find_rednet_file(source))
        if not isinstance(network, RedNet):
            raise ValueError(f"{source} holds a {type(network).__name__}; expected a RedNet")
        self.resolution, self._device = network.resolution, get_device(device)
        self._network = fold_batch_norms(network).to(self._device)
        if mixed_precision is None:
            mixed_precision = self._device.type == "cpu" and has_fast_bfloat16("cpu")
        self.mixed_precision = mixed_precision
        self._labels = torch.tensor(LABELS, dtype=torch.uint8, device=self._device)

    @torch.inference_mode()
    def __call__(self, rgb: Any, depth: Any, size: tuple[int, int]) -> Any:
        """Predict `semantic` for a batch of images as the env gives them.

        Args:
            rgb: (batch, height, width, 3), from 0 to 255.
            depth: (batch, height, width, 1), from 0 at 0.5 m to 1 at 5 m.
            size: The labels' height and width, in pixels.

        Returns:
            Category ids, (batch, *size, 1): a tensor for images on a GPU, or else a NumPy array.
        """
        is_on_gpu = hasattr(rgb, "__cuda_array_interface__")
        if is_on_gpu:
            rgb, depth = torch.as_tensor(rgb), torch.as_tensor(depth)
        count = max(1, PIXELS_AT_ONCE[self._device.type] // (rgb.shape[1] * rgb.shape[2]))
        labels = self._labels.new_empty(len(rgb), *size, 1)

        @torch.inference_mode()
        def label(rows: slice) -> None:
            colours = planes_of(rgb[rows], self._device)
            depths = depth_planes_of(depth[rows], self._device)
            with torch.autocast(self._device.type, torch.bfloat16, self.mixed_precision):
                classes = self._network.classify(colours, depths, size)
            torch.index_select(self._labels, 0, classes.flatten(), out=labels[rows].view(-1))

        map_on_threads(label, len(rgb), count, self._device)
        return labels.to(rgb.device) if is_on_gpu else labels.cpu().numpy()
