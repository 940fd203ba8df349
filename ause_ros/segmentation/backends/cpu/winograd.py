"""3×3 convolutions by Winograd's F(4×4, 3×3), in a quarter of the multiplications (Lavin and Gray, 2016).

A 4×4 tile of the output is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ d B)]A, for the 6×6 tile d of the input. Summed over the input
channels, that is one matrix product for each of the 36 places. An item of work is ROWS tiles.
"""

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
from ause_ros.segmentation.backends.cpu.kernel import Kernel
from ause_ros.segmentation.backends.cpu.simd import LANES, Pointer, Value, integer, larger, loop, vector, when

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
    return (np.kron(g, g).astype(np.float32) @ weights.T.swapaxes(0, 1).reshape(9, -1)).reshape(
        -1, inputs, outputs
    )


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


def _tiles_along(size: Value | int, dilation: Value | int) -> Value | int:
    """With dilation, every n-th pixel forms an image of its own, and those n images' tiles alternate."""
    return (size + (TILE * dilation - 1)) // (TILE * dilation) * dilation


def convolve(layer: Layer, image: Image, out: Image, added: Image) -> None:
    """out = the layer's output + added. The layer has stride 1, and keeps the image's size."""
    across = _tiles_along(image.width, layer.dilation_x)
    tiles = _tiles_along(image.height, layer.dilation_y) * across
    scratch = PLACES * (LANES + ROWS * (COLUMNS + image.channels))
    _convolve(-(-tiles // ROWS), scratch, layer, image, out, added, across)


@Kernel
def _convolve(
    item: Value, scratch: Pointer, layer: Layer, image: Image, out: Image, added: Image, across: Value
) -> None:
    halfway, results = scratch, scratch.at(PLACES * LANES)
    panels, blocks = results.at(PLACES * ROWS * COLUMNS), image.channels // LANES

    def corner(row: Value) -> tuple[Value, Value]:
        tile = item * ROWS + row
        return _first_pixel(tile // across, layer.dilation_y), _first_pixel(tile % across, layer.dilation_x)

    for row in loop(ROWS):
        _transform_input(panels.at(row * LANES), halfway, layer, image, *corner(row))
    groups, (next_top, next_left) = out.channels // COLUMNS, corner(integer(ROWS))
    for group in loop(groups):
        for place in loop(PLACES):
            line, part = place % TILE, (group * (PLACES // TILE) + place // TILE, groups * (PLACES // TILE))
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
    blocks = image.channels // LANES
    ys, xs = (
        [start + step * i for i in range(-1, SPAN - 1)]
        for start, step in ((top, layer.dilation_y), (left, layer.dilation_x))
    )
    pixels = [[pixel_or_zeros(image, y, x, layer.zeros) for x in xs] for y in ys]
    for block in loop(blocks):
        offset = block * LANES
        lines = [_forward([pixel.load(offset) for pixel in line]) for line in pixels]
        for j in range(SPAN):
            for i, x in enumerate(_forward([line[j] for line in lines])):
                panels.at(block * BLOCK).store(blocks * ((i * SPAN + j) * BLOCK), x)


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
    for half in loop(2):
        m, at = results.at(half * LANES), channel + half * LANES
        columns = [_back([m.load((i * SPAN + j) * ROWS * COLUMNS) for i in range(SPAN)]) for j in range(SPAN)]
        bias, floor = layer.bias.load(at), layer.floor.broadcast()
        for i in range(TILE):
            y = top + layer.dilation_y * i
            for j, value in enumerate(_back([column[i] for column in columns])):
                x = left + layer.dilation_x * j
                with when((y < out.height) & (x < out.width)):
                    out.pixel(y, x).store(at, larger(floor, value + bias) + added.pixel(y, x).load(at))
