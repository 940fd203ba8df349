"""The interface between a network and everything that trains or samples it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

Drop = Callable[[Tensor], Tensor]
"""Channel dropout on (B, C, H, W). The caller owns the masks, so a network holds no randomness."""


@dataclass(frozen=True)
class Normalisation:
    """Of range, x, y, z and intensity, over the occupied pixels of the training data."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]


class Network(nn.Module):
    """A range-view network, cut in two at its first dropout.

    Its input is (B, 5, H, W): range, x, y, z and intensity in metres and 0..1, zeros where empty.
    """

    stride = (16, 16)  # what height and width must divide by
    has_sigma = True
    any_sensor = False  # its view is fitted to each scan, in place of the model's fixed projection
    external = False  # its layers run outside torch, on float32 tensors in the CPU's memory
    mean: Tensor
    deviation: Tensor

    def __init__(self, classes: int, normalisation: Normalisation) -> None:
        super().__init__()
        for name, values in vars(normalisation).items():
            self.register_buffer(name, torch.tensor(values).view(1, 5, 1, 1), persistent=False)

    def trunk(self, image: Tensor) -> list[Tensor]:
        """Everything before the first dropout. It runs once a scan."""
        raise NotImplementedError

    def tail(self, shared: list[Tensor], drop: Drop) -> tuple[Tensor, Tensor | None]:
        """One pass through the rest: logits and σ, each (B, C, H, W)."""
        raise NotImplementedError

    def forward(self, image: Tensor, drop: Drop = lambda x: x) -> tuple[Tensor, Tensor | None]:
        return self.tail(self.trunk(image), drop)

    def padded(self, image: Tensor) -> Tensor:
        """With empty rows below, up to a height that the network can take."""
        missing = -image.shape[2] % self.stride[0]
        return nn.functional.pad(image, (0, 0, 0, missing)) if missing else image

    def normalised(self, image: Tensor) -> Tensor:
        """The input with zero mean and unit deviation, and still zero where empty."""
        return self.as_input((image - self.mean) / self.deviation * (image[:, :1] > 0))

    def as_input(self, x: Tensor) -> Tensor:
        """`x` in the weights' precision."""
        return x.to(next(self.parameters()).dtype)

    def fold_batch_norm(self) -> None:
        """Optional speed-up: merge BatchNorm into the convolutions. It is called on a copy in eval mode."""

    def place(self, device: str) -> str:
        """For an `external` network: choose where it runs, given the `device` setting, and say where."""
        raise NotImplementedError

    def linear_head(self) -> "LinearHead | None":
        """The head, if it is all of the tail. Then every pass can be sampled in one kernel."""
        return None


class LinearHead(nn.Module):
    """Channel dropout, then a 1×1 convolution. σ comes from the features before dropout."""

    def __init__(self, features: int, classes: int, sigma: bool = True) -> None:
        super().__init__()
        self.logits = nn.Conv2d(features, classes, 1)
        self.sigma = sigma_layer(features, classes) if sigma else None

    def forward(self, features: Tensor, drop: Drop) -> tuple[Tensor, Tensor | None]:
        features = features.to(self.logits.weight.dtype)
        return self.logits(drop(features)), self.spread(features)

    def spread(self, features: Tensor) -> Tensor | None:
        """σ as (B, C, H, W), or None if the head has none."""
        return None if self.sigma is None else nn.functional.softplus(self.sigma(features))


def sigma_layer(features: int, classes: int) -> nn.Conv2d:
    """σ before its softplus. It starts small, so that a trained network is not upset by it."""
    layer = nn.Conv2d(features, classes, 1)
    assert layer.bias is not None
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, -1.0)
    return layer
