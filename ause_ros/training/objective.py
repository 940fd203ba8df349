"""What training minimises."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros.segmentation.networks.base import Network
from ause_ros.training.losses import disagreement_loss, logit_sampling_loss, lovasz_loss
from ause_ros.training.recipe import Recipe

LOVASZ_PIXELS = 5000  # at most, since that term sorts them for each label
GROUND_WEIGHT = 15.0  # of the disagreement between two passes on the ground


class LabelLosses(NamedTuple):
    """How the loss treats each label of a `LabelTable`."""

    members: np.ndarray  # (labels, C) bool
    weights: np.ndarray  # (labels,)
    ground: np.ndarray  # (labels,) bool


class Objective(nn.Module):
    """The network and its loss, as the one module that torchrun's processes keep in step."""

    members: Tensor
    weights: Tensor
    ground: Tensor

    def __init__(self, network: Network, recipe: Recipe, labels: LabelLosses, mixed_precision: bool) -> None:
        super().__init__()
        self.network, self.recipe, self.mixed_precision = network, recipe, mixed_precision
        for name, values in labels._asdict().items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, images: Tensor, pixels: Tensor, targets: Tensor, weighted: bool) -> Tensor:
        """`pixels` and their labels, `targets`, are (B, P)."""
        labelled = targets.flatten() > 0
        target = targets.flatten()[labelled]
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed_precision):
            outputs = self._at(pixels, images)
        logits, sigma, *other = (x.transpose(0, 1).flatten(1)[:, labelled].float() for x in outputs)
        if not len(target):
            return logits.sum() + sigma.sum()
        weights = self.weights[target] if weighted else torch.ones_like(logits[0])
        noise = torch.randn(self.recipe.logit_samples, len(logits), 1, device=logits.device)
        loss = logit_sampling_loss(logits, sigma, noise, self.members.T[:, target], weights)
        if self.recipe.lovasz:
            every = len(target) // LOVASZ_PIXELS + 1
            loss = loss + self.recipe.lovasz * lovasz_loss(logits[:, ::every], target[::every], self.members)
        if other:
            ground = self.ground[target] > 0
            loss = loss + GROUND_WEIGHT * disagreement_loss(logits[:, ground], other[0][:, ground]) / len(
                target
            )
        return loss

    def _at(self, pixels: Tensor, images: Tensor) -> list[Tensor]:
        """Logits and σ at the pixels, each (B, C, P, 1); and with `ground`, a second pass's logits."""

        def sampled(x: Tensor) -> Tensor:
            by_pixel = x.permute(0, 2, 3, 1).flatten(1, 2)
            return by_pixel.gather(1, pixels[..., None].expand(-1, -1, x.shape[1])).mT[..., None]

        def drop(x: Tensor) -> Tensor:
            return x * nn.functional.dropout(x.new_ones(*x.shape[:2], 1, 1), self.recipe.dropout)

        def drop_by_pixel(x: Tensor) -> Tensor:
            return nn.functional.dropout(x, self.recipe.dropout)

        shared = self.network.trunk(self.network.padded(images))
        # A linear head sees one pixel at a time. So it can skip the others, and give each its own mask.
        head = self.network.linear_head()
        features = sampled(shared[0]) if head else shared[0]

        def one_pass() -> list[Tensor]:
            logits, sigma = head(features, drop_by_pixel) if head else self.network.tail(shared, drop)
            both = logits, torch.zeros_like(logits) if sigma is None else sigma
            return [x if head else sampled(x) for x in both]

        return one_pass() + (one_pass()[:1] if self.recipe.ground else [])
