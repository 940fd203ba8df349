"""Gives a network's layers the tuned kernels. Any layer that none fits stays with torch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros.core.memory import BUFFERS, aligned
from ause_ros.segmentation.backends.cpu import convolution, winograd
from ause_ros.segmentation.backends.cpu.convolution import COLUMNS, Image, Layer
from ause_ros.segmentation.backends.cpu.features import metric_features
from ause_ros.segmentation.backends.cpu.simd import LANES
from ause_ros.segmentation.networks.base import Network
from ause_ros.segmentation.networks.layers import Join, Residual, Unit, Up
from ause_ros.segmentation.networks.metric_features import MetricFeatures


class Convolution:
    """An `nn.Conv2d` that `_fits`, with or without a ReLU, on one float32 image."""

    def __init__(self, layer: nn.Conv2d, relu: bool = True) -> None:
        weights = layer.weight.detach().numpy()
        self._outputs, self._inputs = weights.shape[:2]
        self._shape: list[Any] = list(
            zip(layer.kernel_size, layer.stride, layer.dilation, layer.padding, strict=True)
        )
        self._winograd = _suits_winograd(layer)
        by_tap = weights.transpose(2, 3, 1, 0).reshape(1, -1, self._outputs)
        self._layer = Layer(
            aligned(convolution.packed(winograd.transformed(weights) if self._winograd else by_tap)),
            aligned(np.zeros(self._outputs) if layer.bias is None else layer.bias.detach().numpy()),
            np.array([0 if relu else -np.inf], np.float32),
            aligned(np.zeros(max(self._inputs, self._outputs))),
            *layer.kernel_size,
            *layer.stride,
            *layer.dilation,
            *layer.padding,
        )

    def __call__(
        self, x: Tensor, beside: Tensor | None = None, added: Tensor | None = None, scale: int = 1
    ) -> Tensor:
        """upsample(layer(cat([x, beside])), scale) + added."""
        first, second, addend = (self._image(tensor) for tensor in (x, beside, added))
        height, width = (
            ((pixels + 2 * pad - gap * (size - 1) - 1) // stride + 1) * scale
            for pixels, (size, stride, gap, pad) in zip(x.shape[2:], self._shape, strict=True)
        )
        out = Image(BUFFERS.empty(height, width, self._outputs), height, width, self._outputs)
        assert first.channels + second.channels == self._inputs
        assert first.channels % LANES == 0
        assert added is None or addend[1:] == out[1:]
        if self._winograd:
            winograd.convolve(self._layer, first, out, addend)
        else:
            convolution.convolve(self._layer, first, second, out, addend, scale)
        return torch.from_numpy(out.data)[None].permute(0, 3, 1, 2)

    def _image(self, x: Tensor | None) -> Image:
        if x is None:
            return Image(self._layer.zeros, 0, 0, 0)
        (pixels,) = np.ascontiguousarray(x.detach().numpy().transpose(0, 2, 3, 1))
        return Image(pixels, *pixels.shape)


def use_kernels(network: Network) -> None:
    """Replace the `forward` of the layers of a float32 network whose BatchNorm is folded."""
    for module in network.children():
        _replace(module)


def has_kernels(network: Network) -> bool:
    """Whether kernels fit all of its units. Such a network is faster in float32 than in bfloat16."""
    units = [module for module in network.modules() if isinstance(module, Unit)]
    return bool(units) and all(_fits(unit[0]) for unit in units)


def _replace(module: nn.Module) -> None:
    if forward := _tuned_forward(module):
        module.forward = forward
    else:
        for child in module.children():
            _replace(child)


def _tuned_forward(module: Any) -> Callable[..., Tensor] | None:
    """By exact type, since a subclass may compute something else."""
    kind = type(module)
    if kind is MetricFeatures:
        return metric_features
    if kind is nn.Conv2d and _fits(module) and _suits_winograd(module):
        single, general = Convolution(module, relu=False), module.forward
        return lambda x: single(x) if len(x) == 1 else general(x)
    if kind is Up and _is_folded(module.narrow) and _is_folded(module.blend):
        narrow, blend = Convolution(module.narrow[0]), Convolution(module.blend[0])
        return lambda deep, skip: blend(narrow(deep, added=skip, scale=2))
    if kind in (Unit, Join, Residual) and _is_folded(module):
        unit = Convolution(module[0])
        return (lambda x: unit(x, added=x)) if kind is Residual else unit
    return None


def _is_folded(unit: Unit) -> bool:
    return isinstance(unit[1], nn.Identity) and _fits(unit[0])


def _fits(layer: Any) -> bool:
    plain = layer.groups == 1 and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return plain and layer.in_channels % LANES == 0 and layer.out_channels % COLUMNS == 0


def _suits_winograd(layer: nn.Conv2d) -> bool:
    return layer.kernel_size == (3, 3) and layer.stride == (1, 1) and layer.dilation == layer.padding
