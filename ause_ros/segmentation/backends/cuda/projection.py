"""`segmentation.projection` in tensors of fixed shapes, which a CUDA graph can hold."""

import math

import torch
from torch import Tensor

from ause_ros.core.cloud import MAX_RANGE
from ause_ros.segmentation.projection import EDGE_MARGIN, NOWHERE, REACH, WINDOW, Projection


def project(points: Tensor, projection: Projection) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Of (N, 4) points: a `RangeView`'s image, owner, pixel and returns."""
    x, y, z, intensity = points.T
    distance = torch.sqrt(x * x + y * y + z * z)
    returned = (distance >= projection.min_range) & (distance < MAX_RANGE)
    pixel = _pixels(torch.atan2(y, x), torch.atan2(z, torch.sqrt(x * x + y * y)), returned, projection)
    intensity = intensity.nan_to_num(0, 0, 0)
    owner = _nearest_wins([distance, intensity, x, y, z], pixel, projection.height * projection.width)
    owner = owner.view(projection.height, projection.width)
    image = torch.stack([distance, x, y, z, intensity])[:, owner].where(owner != NOWHERE, 0)
    return image, owner, pixel, returned.sum()


def _pixels(yaw: Tensor, pitch: Tensor, returned: Tensor, projection: Projection) -> Tensor:
    height, width, margin = projection.height, projection.width, EDGE_MARGIN / projection.row_pitch
    row = (projection.fov_up - pitch.double() * (180 / math.pi)) / projection.row_pitch
    column = width / 2 * (1 - yaw.double() / math.pi)
    pixel = row.clamp(0, height - 1).long() * width + column.clamp(0, width - 1).long()
    return pixel.where(returned & (row >= -margin) & (row <= height + margin), NOWHERE)


def _nearest_wins(ranks: list[Tensor], pixel: Tensor, size: int) -> Tensor:
    """Each rank in turn knocks out all but a pixel's lowest points. The first of those owns it."""
    number = torch.arange(len(pixel), device=pixel.device)
    slot = pixel.where(pixel != NOWHERE, size + number)  # one each, so that losers do not contend
    for rank in *ranks, number:
        lowest = rank.new_full([size + len(pixel)], NOWHERE)
        lowest.scatter_reduce_(0, slot, rank, "amin", include_self=False)
        slot = slot.where(rank == lowest[slot], size + number)
    return lowest[:size]


def sources(points: Tensor, image: Tensor, owner: Tensor, pixel: Tensor) -> tuple[Tensor, Tensor]:
    """As `RangeView.sources`."""
    (height, width), side = owner.shape, 2 * WINDOW + 1
    offsets = torch.arange(-WINDOW, WINDOW + 1, device=pixel.device)[:, None]
    rows, columns = (pixel // width + offsets).clamp(0, height - 1), (pixel + offsets) % width
    window = (rows[:, None] * width + columns).view(side * side, -1)
    places = image[1:4].where(owner != NOWHERE, math.inf).flatten(1)
    gaps = [(place[window] - axis).square_() for place, axis in zip(places, points.T[:3], strict=True)]
    gap, nearest = (gaps[0] + gaps[1] + gaps[2]).min(dim=0)
    seen = (gap < REACH**2) & (pixel != NOWHERE)
    return window.gather(0, nearest[None])[0].where(seen, pixel), seen
