"""The default network: a small U-Net on the range view, made for two CPU cores."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ause_ros.segmentation.networks.base import Drop, LinearHead, Network, Normalisation
from ause_ros.segmentation.networks.features import FEATURES, shape_features

FOLD = 4  # columns that become channels at the start, and columns again at the end


class Unit(nn.Sequential):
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


class Up(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.narrow = Unit(inputs, outputs, kernel=1)
        self.blend = Unit(outputs, outputs)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        return self.blend(interpolate(self.narrow(deep), scale_factor=2) + skip)


class RangeUNet(Network):
    """Dropout stands before the head alone, unless `dropout_throughout` adds it to the middle."""

    stride = (8, 32)

    def __init__(
        self, classes: int, normalisation: Normalisation, width: int = 32, dropout_throughout: bool = False
    ) -> None:
        super().__init__(classes, normalisation)
        self.dropout_throughout = dropout_throughout
        w, folded = width, FEATURES * FOLD
        self.down1 = nn.Sequential(Unit(folded, w), Residual(w))
        self.down2 = nn.Sequential(Unit(w, 2 * w, stride=2), Residual(2 * w))
        self.down3 = nn.Sequential(Unit(2 * w, 4 * w, stride=2), Residual(4 * w, 2))
        self.down4 = nn.Sequential(Unit(4 * w, 4 * w, stride=2), Residual(4 * w, 3), Residual(4 * w, 9))
        self.up3, self.up2, self.up1 = Up(4 * w, 4 * w), Up(4 * w, 2 * w), Up(2 * w, 2 * w)
        self.skip1 = Unit(w, 2 * w, kernel=1)
        self.spread = Unit(2 * w + folded, FOLD * w, kernel=1)
        self.head = LinearHead(w, classes)

    def trunk(self, image: Tensor) -> list[Tensor]:
        planes = torch.stack([self.as_input(plane) for plane in shape_features(image)], dim=1)
        folded = _refold(planes, FEATURES * FOLD)
        level1 = self.down1(folded)
        shared = [folded, level1, self.down2(level1)]
        return shared if self.dropout_throughout else [self._middle(shared, lambda x: x)]

    def tail(self, shared: list[Tensor], drop: Drop) -> tuple[Tensor, Tensor]:
        return self.head(self._middle(shared, drop) if self.dropout_throughout else shared[0], drop)

    def linear_head(self) -> LinearHead | None:
        return None if self.dropout_throughout else self.head

    def fold_batch_norm(self) -> None:
        for unit in self.modules():
            if isinstance(unit, Unit):
                convolution, norm, _ = unit
                assert isinstance(convolution, nn.Conv2d)
                assert isinstance(norm, nn.BatchNorm2d)
                unit[0], unit[1] = nn.utils.fuse_conv_bn_eval(convolution, norm), nn.Identity()

    def _middle(self, shared: list[Tensor], drop: Drop) -> Tensor:
        folded, level1, level2 = shared
        level3 = self.down3(drop(level2))
        x = drop(self.down4(drop(level3)))
        x = drop(self.up3(x, level3))
        x = drop(self.up2(x, level2))
        x = self.spread(torch.cat([self.up1(x, self.skip1(level1)), folded], dim=1))
        return _refold(x, x.shape[1] // FOLD)


def _refold(x: Tensor, channels: int) -> Tensor:
    """Trade columns for channels, or back. In channels-last memory no value moves."""
    pixels = x.contiguous(memory_format=torch.channels_last).permute(0, 2, 3, 1)
    return pixels.reshape(x.shape[0], x.shape[2], -1, channels).permute(0, 3, 1, 2)
