"""A network that says what kind of room an RGB image was taken in."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from socialnav_agents.perception.encoder import Encoding
from socialnav_agents.perception.rednet import find_size, standardise


class RoomClassifier(Encoding):
    """The RGB encoder of the RedNet of that `size`, averaged over the image, and a linear layer."""

    def __init__(self, rooms: Sequence[str], size: str = "small") -> None:
        super().__init__()
        encoder, _, _, self.resolution = find_size(size)
        self.rooms, self.size = tuple(rooms), size
        self.add_encoder(3, encoder)
        self.classifier = nn.Linear(encoder.widths[-1], len(rooms))

    @property
    def arguments(self) -> dict[str, Any]:
        return {"rooms": self.rooms, "size": self.size}

    def forward(self, rgb: Tensor) -> Tensor:
        """Logits for (batch, 3, height, width) images from 0 to 1."""
        return self.classifier(self.embed(rgb))

    def embed(self, rgb: Tensor) -> Tensor:
        image = standardise(rgb)
        for stage in range(5):
            image = self.encode_stage(stage, image)
        return image.mean(dim=(2, 3))
