"""Local shape in metres, which changes little with the beam pattern and not at all with yaw."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softsign

from ause_ros.segmentation.networks.features import local_ground, neighbour_steps
from ause_ros.segmentation.view.projection import GROUND_Z

FEATURES = 16
REACH = 2  # pixels in which to find a neighbour, past holes


class MetricFeatures(nn.Module):
    """From (B, 5, H, W) to (B, FEATURES, H, W). It has no weights."""

    def forward(self, image: Tensor) -> Tensor:
        return torch.stack(metric_features(image), dim=1)


def metric_features(image: Tensor) -> list[Tensor]:
    """16 planes of (B, H, W), each about -1 to 1 and zero where empty, from a fitted range view."""
    distance, x, y, z, rank = image.unbind(1)
    occupied = distance.sign()
    flat = torch.sqrt(x * x + y * y)
    above_ground = (z - local_ground(flat, z, occupied)) * occupied
    (up_flat, up_z), (down_flat, down_z) = neighbour_steps(
        torch.stack([flat, z]), occupied, dim=-2, reach=REACH
    )
    left, right = neighbour_steps(torch.stack([flat, z, x, y]), occupied, dim=-1, reach=REACH)
    across, inverse = right - left, 1 / (flat + 1e-3)
    spacing = (across[2] * y - across[3] * x).abs() * inverse  # between the two neighbours, across the beam
    fine = 100 / (flat + 5)  # noise and the spacing of columns both grow with range
    return [
        occupied,
        (softsign(flat * 0.1) * 4 - 2) * occupied,
        softsign(spacing * 10) * 2,
        (rank * 3 - 1.5) * occupied,
        softsign((z - GROUND_Z) * 0.7) * 2 * occupied,
        softsign((z - GROUND_Z) * 5) * occupied,
        softsign(above_ground * 1.5) * 2,
        softsign(up_flat * 3),
        softsign(down_flat * 3),
        _sine(up_flat, up_z),
        _sine(down_flat, down_z),
        softsign((up_z - down_z) * 5),
        softsign(left[0] * fine),
        softsign(right[0] * fine),
        softsign(across[1] * 30),
        softsign((left[1] + right[1]) * 60),
    ]


def _sine(along: Tensor, rise: Tensor) -> Tensor:
    return rise * torch.rsqrt(along * along + rise * rise + 1e-6)
