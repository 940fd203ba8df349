"""Convolutions of any shape on channels-last float32 images, as small matrix products.

An item of work is ROWS output pixels. Their inputs are copied into a panel in the L1 cache, and the panel
is multiplied by COLUMNS output channels at a time, with all the sums in registers.
"""

from typing import Any, NamedTuple

import numpy as np

from ause_ros.segmentation.backends.cpu.functions import larger, smaller
from ause_ros.segmentation.backends.cpu.kernel import Kernel
from ause_ros.segmentation.backends.cpu.simd import LANES, REGISTERS, Pointer, Value, integer, loop, where

ROWS = REGISTERS * 3 // 8  # of two vectors each: three quarters of the registers hold sums
COLUMNS = 2 * LANES
BLOCK = ROWS * LANES  # floats. A panel is (channels / LANES, ROWS, LANES).


class Image(NamedTuple):
    """An array of (height, width, channels). Without one, `channels` is 0."""

    data: Any
    height: Any
    width: Any
    channels: Any

    def pixel(self, y: Value, x: Value) -> Pointer:
        pointer: Pointer = self.data.at((y * self.width + x) * self.channels)
        return pointer

    def prefetch(self, y: Value, x: Value, pixels: Value | int, part: Value, parts: Value) -> None:
        """One of `parts` parts of a run of pixels. Part by part, they arrive during the products."""
        size = (self.channels * pixels + (parts - 1)) // parts
        self.pixel(y, x).at(part * size).prefetch(size)


class Layer(NamedTuple):
    """out = max(convolution + bias, floor). Pairs of sizes are (down, across)."""

    weights: Any  # as `packed` gives them
    bias: Any
    floor: Any  # (1,): 0 for a ReLU, and -inf for none
    zeros: Any  # as many as the input or the output has channels
    size_y: Any
    size_x: Any
    stride_y: Any
    stride_x: Any
    dilation_y: Any
    dilation_x: Any
    padding_y: Any
    padding_x: Any


def packed(matrices: np.ndarray) -> np.ndarray:
    """(n, inputs, outputs) matrices in reading order: (outputs / COLUMNS, n, inputs, COLUMNS)."""
    return matrices.reshape(*matrices.shape[:2], -1, COLUMNS).transpose(2, 0, 1, 3)


def product(panel: Pointer, weights: Pointer, blocks: Value, sums: list[Value]) -> None:
    """Add a panel times (blocks · LANES, COLUMNS) weights to `sums`: two vectors for each of the ROWS."""
    unrolled = 4
    for block in loop(blocks, sums):
        for step in loop(LANES // unrolled, sums):
            inputs = panel.at(block * BLOCK + step * unrolled)
            matrix = weights.at((block * LANES + step * unrolled) * COLUMNS)
            for channel in range(unrolled):
                left, right = matrix.load(channel * COLUMNS), matrix.load(channel * COLUMNS + LANES)
                for row in range(ROWS):
                    x = inputs.broadcast(row * LANES + channel)
                    sums[2 * row] += x * left
                    sums[2 * row + 1] += x * right


def store_all(target: Pointer, vectors: list[Value]) -> None:
    for number, each in enumerate(vectors):
        target.store(number * LANES, each)


def pixel_or_zeros(image: Image, y: Value, x: Value, zeros: Pointer) -> Pointer:
    inside = (y >= 0) & (y < image.height) & (x >= 0) & (x < image.width)
    pointer: Pointer = where(inside, image.pixel(y, x), zeros)
    return pointer


def convolve(layer: Layer, first: Image, second: Image, out: Image, added: Image, scale: int) -> None:
    """out = the layer's output, with each pixel repeated `scale` times each way, + added.

    The layer's input is the channels of `first` and then those of `second`.
    """
    inputs = (first.channels + second.channels) * layer.size_y * layer.size_x
    items = out.height // scale * -(-out.width // scale // ROWS)
    _convolve(items, ROWS * (COLUMNS + inputs), layer, first, second, out, added, scale)


@Kernel
def _convolve(
    item: Value,
    scratch: Pointer,
    layer: Layer,
    first: Image,
    second: Image,
    out: Image,
    added: Image,
    scale: Value,
) -> None:
    results, panel, width = scratch, scratch.at(ROWS * COLUMNS), out.width // scale
    per_line = (width + (ROWS - 1)) // ROWS
    y, left = item // per_line, item % per_line * ROWS
    blocks = _gather(panel, layer, (first, second), y, left)
    groups = out.channels // COLUMNS
    for group in loop(groups):
        channel = group * COLUMNS
        sums = [layer.bias.load(channel), layer.bias.load(channel + LANES)] * ROWS
        _prefetch(layer, (first, second), (out, added), y, left + ROWS, scale, group, groups)
        product(panel, layer.weights.at(channel * blocks * LANES), blocks, sums)
        floor = layer.floor.broadcast()
        store_all(results, [larger(floor, x) for x in sums])
        for down in loop(scale):
            for across in loop(scale):
                for row in loop(smaller(width - left, ROWS)):
                    at = y * scale + down, (left + row) * scale + across
                    target, addend = out.pixel(*at).at(channel), added.pixel(*at).at(channel)
                    for half in 0, LANES:
                        target.store(half, results.load(row * COLUMNS + half) + addend.load(half))


def _prefetch(
    layer: Layer,
    inputs: tuple[Image, Image],
    outputs: tuple[Image, Image],
    y: Value,
    left: Value,
    scale: Value,
    part: Value,
    parts: Value,
) -> None:
    """A part of what the item at (y, left) will read and write."""
    for down in loop(layer.size_y):
        for image in inputs:
            source_y = y * layer.stride_y + down * layer.dilation_y - layer.padding_y
            image.prefetch(source_y, left * layer.stride_x, layer.stride_x * ROWS, part, parts)
    for down in loop(scale):
        for image in outputs:
            image.prefetch(y * scale + down, left * scale, scale * ROWS, part, parts)


def _gather(panel: Pointer, layer: Layer, images: tuple[Image, Image], y: Value, left: Value) -> Value:
    """Copy the inputs of ROWS output pixels, tap by tap, into the panel. Returns its length in blocks."""
    filled = [integer(0)]
    for tap_y in loop(layer.size_y, filled):
        source_y = y * layer.stride_y + tap_y * layer.dilation_y - layer.padding_y
        for tap_x in loop(layer.size_x, filled):
            for image in images:
                blocks = image.channels // LANES
                for row in loop(where(blocks > 0, integer(ROWS), 0)):
                    source_x = (left + row) * layer.stride_x + tap_x * layer.dilation_x - layer.padding_x
                    source = pixel_or_zeros(image, source_y, source_x, layer.zeros)
                    target = panel.at(filled[0] * BLOCK + row * LANES)
                    for block in loop(blocks):
                        target.store(block * BLOCK, source.load(block * LANES))
                filled[0] += blocks
    return filled[0]
