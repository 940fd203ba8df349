"""SalsaNext (Cortinhal, Tzelepis and Aksoy, 2020). Layers keep the published checkpoints' names."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, leaky_relu_, pixel_shuffle, softplus

from ause_ros.segmentation.networks.base import Drop, Network, Normalisation, sigma_layer

# Kernel size, padding and dilation.
POINT, PLAIN, DILATED, CORNERS = (1, 0, 1), (3, 1, 1), (3, 2, 2), (2, 1, 2)


class Block(nn.Module):
    """Numbered units of convolution, LeakyReLU and BatchNorm, after an optional 1×1 shortcut."""

    def __init__(
        self, outputs: int, units: list[tuple[int, tuple[int, int, int]]], shortcut: int = 0
    ) -> None:
        super().__init__()
        self.shift = 1 if shortcut else 0
        if shortcut:
            self.conv1 = nn.Conv2d(shortcut, outputs, 1)
        for number, (inputs, (kernel, padding, dilation)) in enumerate(units, 1):
            convolution = nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation)
            self.add_module(f"conv{number + self.shift}", convolution)
            self.add_module(f"bn{number}", nn.BatchNorm2d(outputs))

    def unit(self, number: int, x: Tensor) -> Tensor:
        return self.activated(number, self.get_submodule(f"conv{number + self.shift}")(x))

    def activated(self, number: int, convolved: Tensor) -> Tensor:
        return self.get_submodule(f"bn{number}")(leaky_relu_(convolved))

    def pyramid(self, near: Tensor) -> Tensor:
        """After the first unit, two more that see ever further, and a fourth that joins the three."""
        middle = self.unit(2, near)
        return self.unit(4, torch.cat([near, middle, self.unit(3, middle)], dim=1))


def _pyramid(inputs: int, outputs: int) -> list[tuple[int, tuple[int, int, int]]]:
    return [(inputs, PLAIN), (outputs, DILATED), (outputs, CORNERS), (3 * outputs, POINT)]


class Context(Block):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(outputs, [(outputs, PLAIN), (outputs, DILATED)], shortcut=inputs)

    def forward(self, x: Tensor) -> Tensor:
        x = leaky_relu_(self.conv1(x))
        return x + self.unit(2, self.unit(1, x))


class Down(Block):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(outputs, _pyramid(inputs, outputs), shortcut=inputs)

    def forward(self, x: Tensor) -> Tensor:
        return leaky_relu_(self.conv1(x)) + self.pyramid(self.unit(1, x))


class Up(Block):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(outputs, _pyramid(inputs // 4 + 2 * outputs, outputs))

    def forward(self, x: Tensor, skip: Tensor, drop: Drop) -> Tensor:
        x = drop(pixel_shuffle(x, 2))
        return drop(self.pyramid(self.unit(1, drop(torch.cat([x, skip], dim=1)))))


class LastUp(Block):
    """An `Up` without dropout. So the skip connection's part of its first convolution serves all passes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(outputs, _pyramid(inputs // 4 + 2 * outputs, outputs))

    def from_skip(self, skip: Tensor) -> Tensor:
        return conv2d(skip, self.conv1.weight[:, -skip.shape[1] :], self.conv1.bias, padding=1)

    def forward(self, x: Tensor, from_skip: Tensor) -> Tensor:
        x = pixel_shuffle(x, 2)
        convolved = conv2d(x, self.conv1.weight[:, : x.shape[1]], padding=1).add_(from_skip)
        return self.pyramid(self.activated(1, convolved))


def _halved(x: Tensor) -> Tensor:
    return avg_pool2d(x, 3, stride=2, padding=1)


class SalsaNext(Network):
    """At `width` 32, with 20 classes and no σ, this is the published network."""

    def __init__(
        self, classes: int, normalisation: Normalisation, width: int = 32, sigma: bool = True
    ) -> None:
        super().__init__(classes, normalisation)
        w = width
        self.downCntx, self.downCntx2, self.downCntx3 = Context(5, w), Context(w, w), Context(w, w)
        self.resBlock1, self.resBlock2 = Down(w, 2 * w), Down(2 * w, 4 * w)
        self.resBlock3, self.resBlock4 = Down(4 * w, 8 * w), Down(8 * w, 8 * w)
        self.resBlock5 = Down(8 * w, 8 * w)
        self.upBlock1, self.upBlock2 = Up(8 * w, 4 * w), Up(4 * w, 4 * w)
        self.upBlock3, self.upBlock4 = Up(4 * w, 2 * w), LastUp(2 * w, w)
        self.logits = nn.Conv2d(w, classes, 1)
        self.sigma = sigma_layer(w, classes) if sigma else None
        self.has_sigma = sigma

    def trunk(self, image: Tensor) -> list[Tensor]:
        skip1 = self.resBlock1(self.downCntx3(self.downCntx2(self.downCntx(self.normalised(image)))))
        skip2 = self.resBlock2(_halved(skip1))
        return [self.upBlock4.from_skip(skip1), skip2, _halved(skip2)]

    def tail(self, shared: list[Tensor], drop: Drop) -> tuple[Tensor, Tensor | None]:
        from_skip1, skip2, x = shared
        skip3 = self.resBlock3(drop(x))  # channel dropout commutes with pooling
        skip4 = self.resBlock4(drop(_halved(skip3)))
        x = drop(self.resBlock5(drop(_halved(skip4))))
        x = self.upBlock1(x, skip4, drop)
        x = self.upBlock2(x, skip3, drop)
        x = self.upBlock3(x, skip2, drop)
        x = self.upBlock4(x, from_skip1)
        return self.logits(x), None if self.sigma is None else softplus(self.sigma(x))
