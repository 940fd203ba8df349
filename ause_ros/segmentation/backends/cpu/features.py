"""`networks.metric_features` in two kernels: one finds the lowest ground, and one writes the features."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from ause_ros.core.memory import BUFFERS
from ause_ros.segmentation.backends.cpu.functions import (
    absolute,
    larger,
    rounded_square,
    smaller,
    sqrt,
    transposed,
)
from ause_ros.segmentation.backends.cpu.kernel import Kernel
from ause_ros.segmentation.backends.cpu.simd import INTEGER, LANES, Pointer, Value, loop, vector, where
from ause_ros.segmentation.networks.features import RINGS, SECTOR
from ause_ros.segmentation.networks.metric_features import FEATURES, REACH
from ause_ros.segmentation.view.projection import GROUND_Z

BAND = 8  # rows in one item of the first kernel
_CEILING = 1000  # m; as in `local_ground`, a cell keeps the greatest depth below it
_FLAT, _Z, _X, _Y, _OCCUPIED, _RING = range(6)


class Planes(NamedTuple):
    """The image, and (height + 2·REACH, 6, width + 2·LANES) values with a border of zeros around it."""

    image: Any
    values: Any
    height: Any
    width: Any

    def of_image(self, plane: int, row: Value, column: Value) -> Value:
        loaded: Value = self.image.load((self.height * plane + row) * self.width + column)
        return loaded

    def at(self, plane: int, row: Value, column: Value) -> Pointer:
        pointer: Pointer = self.values.at(
            ((row + REACH) * 6 + plane) * (self.width + 2 * LANES) + column + LANES
        )
        return pointer


def metric_features(image: Tensor) -> Tensor:
    """From (1, 5, H, W) to (1, FEATURES, H, W), with channels last."""
    _, _, height, width = image.shape
    assert image.shape[:2] == (1, 5)
    assert height % BAND == width % SECTOR == 0
    values = BUFFERS.empty(height + 2 * REACH, 6, width + 2 * LANES)
    values[:REACH] = values[-REACH:] = values[..., :LANES] = values[..., -LANES:] = 0
    planes = Planes(image.contiguous().numpy(), values, height, width)
    depths = np.zeros((height // BAND, width // SECTOR, RINGS), np.float32)
    _find_depths(height // BAND, 0, planes, depths)
    ground = _CEILING - max_pool2d(torch.from_numpy(depths.max(axis=0))[None], 3, stride=1, padding=1).numpy()
    out = BUFFERS.empty(height, width, FEATURES)
    _write_features(height, width, planes, ground, out)
    return torch.from_numpy(out)[None].permute(0, 3, 1, 2)


@Kernel
def _find_depths(band: Value, _: Pointer, planes: Planes, depths: Pointer) -> None:
    sectors = planes.width // SECTOR
    for row in loop((band + 1) * BAND, start=band * BAND):
        for block in loop(planes.width // LANES):
            column = block * LANES
            distance, x, y, z = (planes.of_image(plane, row, column) for plane in range(4))
            flat, occupied = sqrt(rounded_square(x) + rounded_square(y)), where(distance > 0, vector(1), 0)
            for plane, value in enumerate([flat, z, x, y, occupied, smaller(sqrt(flat) * 5, RINGS - 1)]):
                planes.at(plane, row, column).store(0, value)
        # Sector after sector, so that no cell is read just after it was written.
        for offset in loop(SECTOR):
            for sector in loop(sectors):
                column = sector * SECTOR + offset
                z, occupied, ring = (planes.at(plane, row, column)[0] for plane in (_Z, _OCCUPIED, _RING))
                cell = (band * sectors + sector) * RINGS + ring.converted("fptosi", INTEGER)
                depths[cell] = larger((_CEILING - z) * occupied, depths[cell])


@Kernel
def _write_features(row: Value, ground_z: Pointer, planes: Planes, ground: Pointer, out: Pointer) -> None:
    for column in loop(planes.width):
        ring = planes.at(_RING, row, column)[0].converted("fptosi", INTEGER)
        ground_z[column] = ground[column // SECTOR * RINGS + ring]
    for block in loop(planes.width // LANES):
        column = block * LANES
        features = _features(planes, row, column, ground_z.load(column))
        pixels = out.at((row * planes.width + column) * FEATURES)
        for first in range(0, FEATURES, LANES):
            for lane, values in enumerate(transposed(features[first : first + LANES])):
                pixels.store(lane * FEATURES + first, values)


def _features(planes: Planes, row: Value, column: Value, ground: Value) -> list[Value]:
    """Line for line as in the definition."""
    flat, z, x, y, occupied = own = [planes.at(plane, row, column).load() for plane in range(_RING)]

    def steps(down: int, across: int, count: int) -> list[Value]:
        nearest, found = [vector(0)] * count, vector(0)
        for gap in range(REACH, 0, -1):
            place = row + down * gap, column + across * gap
            there = planes.at(_OCCUPIED, *place).load()
            nearest = [
                planes.at(plane, *place).load() + (1 - there) * far for plane, far in enumerate(nearest)
            ]
            found = larger(found, there)
        return [(near - here) * (found * occupied) for near, here in zip(nearest, own, strict=False)]

    above_ground = (z - ground) * occupied
    (up_flat, up_z), (down_flat, down_z) = steps(-1, 0, 2), steps(1, 0, 2)
    left, right = steps(0, -1, 4), steps(0, 1, 4)
    across = [r - x for r, x in zip(right, left, strict=True)]
    spacing = absolute(across[_X] * y - across[_Y] * x) / (flat + 1e-3)
    fine = 100 / (flat + 5)
    return [
        occupied,
        (_softsign(flat * 0.1) * 4 - 2) * occupied,
        _softsign(spacing * 10) * 2,
        (planes.of_image(4, row, column) * 3 - 1.5) * occupied,
        _softsign((z - GROUND_Z) * 0.7) * 2 * occupied,
        _softsign((z - GROUND_Z) * 5) * occupied,
        _softsign(above_ground * 1.5) * 2,
        _softsign(up_flat * 3),
        _softsign(down_flat * 3),
        _sine(up_flat, up_z),
        _sine(down_flat, down_z),
        _softsign((up_z - down_z) * 5),
        _softsign(left[_FLAT] * fine),
        _softsign(right[_FLAT] * fine),
        _softsign(across[_Z] * 30),
        _softsign((left[_Z] + right[_Z]) * 60),
    ]


def _softsign(x: Value) -> Value:
    return x / (absolute(x) + 1)


def _sine(along: Value, rise: Value) -> Value:
    return rise / sqrt(along * along + rise * rise + 1e-6)
