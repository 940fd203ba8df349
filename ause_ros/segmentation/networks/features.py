"""Local shape, as `RangeUNet` sees it. Nothing here changes with yaw."""

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, pad, softsign

FEATURES = 16
SECTOR = 32  # columns of one ground cell
RINGS = 48  # ground cells along a ray, wider with distance
ROW_REACH = 3  # rows to look past holes, as between the beams of a 32-beam sensor
COLUMN_REACH = 2


def shape_features(image: Tensor) -> list[Tensor]:
    """16 planes of (B, H, W), each about -1 to 1 and zero where empty, from a raw range view."""
    distance, x, y, z, intensity = image.unbind(1)
    occupied = distance.sign()
    flat = torch.sqrt(x * x + y * y)
    above_ground = (z - local_ground(flat, z, occupied)) * occupied
    planes = [
        occupied,
        torch.log1p(distance) - 2.5 * occupied,
        (z + occupied).clamp(-4, 4),
        (intensity * 4 - 1.2) * occupied,
        z / (distance + 1e-6) * 5 + occupied,
        softsign(above_ground * 0.7) * 2,
        softsign(above_ground * 6),
    ]
    for along, rise in neighbour_steps(torch.stack([flat, z]), occupied, dim=-2, reach=ROW_REACH):
        planes += [softsign(along * 4), rise / torch.sqrt(along * along + rise * rise + 1e-6)]
    (left,), (right,) = neighbour_steps(distance[None], occupied, dim=-1, reach=COLUMN_REACH)
    fine = 150 / (distance + 3)  # noise and the spacing of columns both grow with range
    planes += [softsign(left * fine), softsign(right * fine), softsign((left + right) * fine)]
    return [*planes, softsign(left), softsign(right)]


def neighbour_steps(values: Tensor, occupied: Tensor, dim: int, reach: int) -> list[Tensor]:
    """The change in `values` to the nearest occupied pixel, backwards and forwards along `dim`."""
    size = occupied.shape[dim]
    padding = (reach, reach) if dim == -1 else (0, 0, reach, reach)
    padded = pad(torch.cat([values, occupied[None]]), padding)
    empty = 1 - padded[-1]
    steps = []
    for direction in (-1, 1):
        nearest = padded.narrow(dim, reach + direction * reach, size)
        for gap in range(reach - 1, 0, -1):
            at = reach + direction * gap
            nearest = padded.narrow(dim, at, size).addcmul(empty.narrow(dim, at, size), nearest)
        steps.append((nearest[:-1] - values).mul_(nearest[-1] * occupied))
    return steps


def local_ground(flat: Tensor, z: Tensor, occupied: Tensor) -> Tensor:
    """The lowest z around each pixel's cell in a polar grid on the ground."""
    batch, _, width = flat.shape
    ring = (torch.sqrt(flat) * 5).clamp_(max=RINGS - 1).long()
    depth = (1000 - z) * occupied
    by_column = depth.new_zeros(batch, RINGS, width).scatter_reduce_(1, ring, depth, "amax")
    cells = max_pool2d(by_column.view(batch, RINGS, -1, SECTOR).amax(-1), 3, stride=1, padding=1)
    return 1000 - cells.repeat_interleave(SECTOR, dim=-1).gather(1, ring)
