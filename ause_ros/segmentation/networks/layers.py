"""The layers that the bundled U-Nets are built from."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ause_ros.segmentation.networks.base import Network

FOLD = 4  # columns that become channels at the start, and columns again at the end


class Unit(nn.Sequential):
    """Convolution, BatchNorm and ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, reach: int = 1) -> None:
        """`reach` spreads the kernel's columns."""
        super().__init__(
            nn.Conv2d(
                inputs, outputs, kernel, stride, (kernel // 2, kernel // 2 * reach), (1, reach), bias=False
            ),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )


class Residual(Unit):
    def __init__(self, channels: int, reach: int = 1) -> None:
        super().__init__(channels, channels, reach=reach)

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class Join(Unit):
    """A 1×1 unit on two inputs side by side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, kernel=1)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(torch.cat([first, second], dim=1))


class Up(nn.Module):
    """Doubles the resolution, and adds a skip connection."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.narrow = Unit(inputs, outputs, kernel=1)
        self.blend = Unit(outputs, outputs)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        return self.blend(interpolate(self.narrow(deep), scale_factor=2) + skip)


class UnitNetwork(Network):
    """A network of `Unit`s. Columns are folded into channels at its start, and unfolded at its end."""

    stride = (8, 8 * FOLD)

    def fold_batch_norm(self) -> None:
        for unit in self.modules():
            if isinstance(unit, Unit):
                convolution, norm, _ = unit
                assert isinstance(convolution, nn.Conv2d)
                assert isinstance(norm, nn.BatchNorm2d)
                unit[0], unit[1] = nn.utils.fuse_conv_bn_eval(convolution, norm), nn.Identity()

    def folded(self, features: Tensor) -> Tensor:
        """(B, F, H, W) input features as (B, FOLD·F, H, W / FOLD), in the weights' precision."""
        return refold(self.as_input(features), FOLD * features.shape[1])


def refold(x: Tensor, channels: int) -> Tensor:
    """Trade columns for channels, or back. In channels-last memory no value moves."""
    pixels = x.contiguous(memory_format=torch.channels_last).permute(0, 2, 3, 1)
    return pixels.reshape(x.shape[0], x.shape[2], -1, channels).permute(0, 3, 1, 2)
