"""3×3 convolutions by Winograd's F(4×4, 3×3), in a quarter of the multiplications (Lavin and Gray, 2016).

A 4×4 tile of the output is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ d B)]A, for the 6×6 tile d of the input. Summed over the input
channels, that is one matrix product for each of the 36 places. An item of work is ROWS tiles.
"""

import math

import numpy as np

from ause_ros.segmentation.backends.cpu.convolution import (
    BLOCK,
    COLUMNS,
    ROWS,
    Image,
    Layer,
    pixel_or_zeros,
    product,
    store_all,
)
from ause_ros.segmentation.backends.cpu.functions import larger
from ause_ros.segmentation.backends.cpu.kernel import Kernel
from ause_ros.segmentation.backends.cpu.simd import LANES, Pointer, Value, integer, loop, vector, when

TILE, SPAN = 4, 6  # pixels across an output tile, and an input tile
PLACES = SPAN * SPAN
# The polynomials are evaluated at 0, ±A, ±B and ∞. These round less than the usual ±1 and ±2.
A, B = 0.5**0.5, 2**0.5


def transformed(weights: np.ndarray) -> np.ndarray:
    """G w Gᵀ as (PLACES, inputs, outputs), from (outputs, inputs, 3, 3) weights."""
    points = np.array([0, A, -A, B, -B])
    gaps = (points[:, None] - points + np.eye(len(points))).prod(axis=1)
    g = np.vstack([np.vander(points, 3, increasing=True) / gaps[:, None], [0, 0, 1]])
    outputs, inputs = weights.shape[:2]
    by_tap = weights.transpose(2, 3, 1, 0).reshape(9, -1)
    # Not `@`: BLAS rounds differently for each number of threads, and results must not depend on that.
    by_place: np.ndarray = np.einsum("pt,tn->pn", np.kron(g, g).astype(np.float32), by_tap)
    return by_place.reshape(PLACES, inputs, outputs)


def _forward(d: list[Value]) -> list[Value]:
    """Bᵀd."""
    even_a, odd_a = d[4] - d[2] * B**2, d[3] - d[1] * B**2
    even_b, odd_b = d[4] - d[2] * A**2, d[3] - d[1] * A**2
    first, last = (d[i] + d[i + 4] - d[i + 2] * (A**2 + B**2) for i in (0, 1))
    return [first, even_a + odd_a * A, even_a + odd_a * -A, even_b + odd_b * B, even_b + odd_b * -B, last]


def _back(m: list[Value]) -> list[Value]:
    """Aᵀm."""
    even_a, odd_a, even_b, odd_b = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return [
        m[0] + even_a + even_b,
        odd_a * A + odd_b * B,
        even_a * A**2 + even_b * B**2,
        m[5] + odd_a * A**3 + odd_b * B**3,
    ]


def _tiles_along(size: int, dilation: int) -> int:
    """With dilation, every n-th pixel forms an image of its own, and those n images' tiles alternate."""
    return math.ceil(size / (TILE * dilation)) * dilation


def convolve(layer: Layer, image: Image, out: Image, added: Image) -> None:
    """out = the layer's output + added. The layer has stride 1, and keeps the image's size."""
    across = _tiles_along(image.width, layer.dilation_x)
    tiles = _tiles_along(image.height, layer.dilation_y) * across
    scratch = PLACES * (ROWS + 1) * (COLUMNS + image.channels)
    _convolve(math.ceil(tiles / ROWS), scratch, layer, image, out, added, across)


@Kernel
def _convolve(
    item: Value, scratch: Pointer, layer: Layer, image: Image, out: Image, added: Image, across: Value
) -> None:
    halfway, results = scratch, scratch.at((image.channels + COLUMNS) * PLACES)
    panels, blocks = results.at(PLACES * ROWS * COLUMNS), image.channels // LANES

    def corner(row: Value) -> tuple[Value, Value]:
        tile = item * ROWS + row
        return _first_pixel(tile // across, layer.dilation_y), _first_pixel(tile % across, layer.dilation_x)

    for row in loop(ROWS):
        _transform_input(panels.at(row * LANES), halfway, layer, image, *corner(row))
    groups, (next_top, next_left) = out.channels // COLUMNS, corner(integer(ROWS))
    for group in loop(groups):
        for place in loop(PLACES):
            line, per_group = place % TILE, PLACES // TILE
            part = group * per_group + place // TILE, groups * per_group
            image.prefetch(next_top + (line + 1) * layer.dilation_y, next_left, ROWS * TILE, *part)
            out.prefetch(next_top + line * layer.dilation_y, next_left, ROWS * TILE, *part)
            sums = [vector(0)] * (2 * ROWS)
            weights = layer.weights.at((group * PLACES + place) * image.channels * COLUMNS)
            product(panels.at(place * blocks * BLOCK), weights, blocks, sums)
            store_all(results.at(place * (ROWS * COLUMNS)), sums)
        for row in loop(ROWS):
            _transform_output(
                results.at(row * COLUMNS), halfway, layer, out, added, group * COLUMNS, *corner(row)
            )


def _first_pixel(tile: Value, dilation: Value) -> Value:
    return tile // dilation * (dilation * TILE) + tile % dilation


def _transform_input(
    panels: Pointer, halfway: Pointer, layer: Layer, image: Image, top: Value, left: Value
) -> None:
    """Bᵀ d B for the tile at (top, left): first along its rows into `halfway`, then down its columns."""
    blocks = image.channels // LANES
    for i in loop(SPAN):
        y = top + (i - 1) * layer.dilation_y
        line = [pixel_or_zeros(image, y, left + layer.dilation_x * (j - 1), layer.zeros) for j in range(SPAN)]
        for block in loop(blocks):
            row = _forward([pixel.load(block * LANES) for pixel in line])
            store_all(halfway.at((block * SPAN + i) * (SPAN * LANES)), row)
    for block in loop(blocks):
        for j in loop(SPAN):
            column, target = halfway.at((block * PLACES + j) * LANES), panels.at((j * blocks + block) * BLOCK)
            for i, x in enumerate(_forward([column.load(i * SPAN * LANES) for i in range(SPAN)])):
                target.store(blocks * (i * SPAN * BLOCK), x)


def _transform_output(
    results: Pointer,
    halfway: Pointer,
    layer: Layer,
    out: Image,
    added: Image,
    channel: Value,
    top: Value,
    left: Value,
) -> None:
    """Aᵀ m A for the tile at (top, left), and COLUMNS channels from `channel` on."""
    for j in loop(SPAN):
        for half in 0, 1:
            m = results.at(j * (ROWS * COLUMNS) + half * LANES)
            for i, value in enumerate(_back([m.load(i * SPAN * ROWS * COLUMNS) for i in range(SPAN)])):
                halfway.at(j * LANES).store((2 * i + half) * SPAN * LANES, value)
    floor, biases = layer.floor.broadcast(), [layer.bias.load(channel + half * LANES) for half in (0, 1)]
    for i in loop(TILE):
        y, row = top + layer.dilation_y * i, halfway.at(i * (2 * SPAN * LANES))
        halves = [_back([row.load((half * SPAN + j) * LANES) for j in range(SPAN)]) for half in (0, 1)]
        for j in range(TILE):
            x = left + layer.dilation_x * j
            with when((y < out.height) & (x < out.width)):
                target, addend = out.pixel(y, x).at(channel), added.pixel(y, x).at(channel)
                for half in 0, 1:
                    value = larger(floor, halves[half][j] + biases[half])
                    target.store(half * LANES, value + addend.load(half * LANES))
