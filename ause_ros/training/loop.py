"""The optimisation. A step depends on the recipe, its number and the weights alone, so it resumes exactly."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from ause_ros.core.errors import InputError
from ause_ros.segmentation.devices import choose_precision
from ause_ros.segmentation.networks.base import Network
from ause_ros.training.augment import Crops
from ause_ros.training.losses import logit_sampling_loss, lovasz_loss
from ause_ros.training.muon import Muon
from ause_ros.training.recipe import Recipe

FROZEN_SHARE = 0.25  # of the steps
LOVASZ_PIXELS = 5000  # at most, since that term sorts them for each label


class Batches(Dataset[tuple[np.ndarray, ...]]):
    """For each step: images, the pixels that the loss samples, their labels (0 for none), and a seed."""

    def __init__(self, crops: Crops, recipe: Recipe, rank: int) -> None:
        self.crops, self.recipe, self.rank = crops, recipe, rank

    def __getitem__(self, step: int) -> tuple[np.ndarray, ...]:
        recipe, rng = self.recipe, np.random.default_rng([self.recipe.seed, self.rank, step])
        rows = self.crops.height(rng)
        more = 64 // rows if self.crops.any_sensor else 1  # crops of fewer rows cost less
        images, pixels, targets = [], [], []
        for _ in range(recipe.batch * more):
            image, labels = self.crops(rows, recipe.crop, rng)
            labelled = np.flatnonzero(labels) if labels.any() else np.zeros(1, int)
            images.append(image)
            pixels.append(rng.choice(labelled, recipe.loss_pixels // more))
            targets.append(labels.take(pixels[-1]))
        return np.stack(images), np.stack(pixels), np.stack(targets), rng.integers(2**62, size=1)


class Objective(nn.Module):
    """The network and its loss, as the one module that torchrun's processes keep in step."""

    weights: Tensor
    members: Tensor

    def __init__(
        self, network: Network, recipe: Recipe, weights: np.ndarray, members: np.ndarray, mixed: bool
    ) -> None:
        """`weights` and `members` have a row for each label."""
        super().__init__()
        self.network, self.recipe, self.mixed = network, recipe, mixed
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float32))
        self.register_buffer("members", torch.tensor(members))

    def forward(self, images: Tensor, pixels: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed):
            logits, sigma = self._at(pixels, images)
        labelled = targets.flatten() > 0
        target = targets.flatten()[labelled]
        sigma = torch.zeros_like(logits) if sigma is None else sigma
        logits, sigma = (x.transpose(0, 1).flatten(1)[:, labelled].float() for x in (logits, sigma))
        if not len(target):
            return logits.sum() + sigma.sum()
        noise = torch.randn(self.recipe.logit_samples, len(logits), 1, device=logits.device)
        loss = logit_sampling_loss(logits, sigma, noise, self.members.T[:, target], self.weights[target])
        if self.recipe.lovasz:
            every = len(target) // LOVASZ_PIXELS + 1
            loss = loss + self.recipe.lovasz * lovasz_loss(logits[:, ::every], target[::every], self.members)
        return loss

    def _at(self, pixels: Tensor, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """Logits and σ at the sampled pixels, as (B, C, pixels, 1)."""

        def sampled(x: Tensor) -> Tensor:
            by_pixel = x.permute(0, 2, 3, 1).flatten(1, 2)
            return by_pixel.gather(1, pixels[..., None].expand(-1, -1, x.shape[1])).mT[..., None]

        def drop(x: Tensor) -> Tensor:
            return x * nn.functional.dropout(x.new_ones(*x.shape[:2], 1, 1), self.recipe.dropout)

        shared = self.network.trunk(self.network.padded(images))
        if head := self.network.linear_head():  # it sees one pixel at a time, so skip the others
            return head(sampled(shared[0]), drop)
        logits, sigma = self.network.tail(shared, drop)
        return sampled(logits), None if sigma is None else sampled(sigma)


class Trainer:
    """Optimises a network, and keeps a moving `average` of its weights."""

    def __init__(
        self, network: Network, recipe: Recipe, weights: np.ndarray, members: np.ndarray, device: torch.device
    ) -> None:
        self.recipe, self.device, self.step = recipe, device, 0
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = {key: x.clone() for key, x in network.state_dict().items()}
        precision = choose_precision(recipe.precision, device)
        self.objective: nn.Module = Objective(
            network, recipe, weights, members, precision == torch.bfloat16
        ).to(device)
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            self.objective = nn.parallel.DistributedDataParallel(self.objective)
        kernels = [p for p in network.parameters() if p.ndim > 1]
        others = [p for p in network.parameters() if p.ndim <= 1]
        self.optimisers = [
            Muon(kernels, recipe.weight_decay, precision),
            torch.optim.AdamW(others, weight_decay=0.0),
        ]

    def run(self, batches: Batches) -> Iterator[float]:
        """Take the remaining steps, and yield each one's loss."""
        remaining = range(self.step, self.recipe.steps)
        for *batch, seed in DataLoader(batches, None, sampler=remaining, num_workers=self.recipe.workers):
            torch.manual_seed(int(seed))
            self._set_mode()
            loss = self.objective(*(x.to(self.device) for x in batch))
            self.network.zero_grad()
            loss.backward()
            if not (loss + nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)).isfinite():
                raise InputError(
                    f"training diverged at step {self.step + 1}, where the loss is {loss.item():.3g}: "
                    "lower learning_rate, or set precision to float32"
                )
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = self._learning_rate()
                optimiser.step()
            self.step += 1
            self._update_average()
            yield loss.item()

    def state(self) -> dict[str, Any]:
        """All that is needed to go on from this step."""
        return {
            "step": self.step,
            "network": self.network.state_dict(),
            "average": self.average,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.average, self.step = state["average"], state["step"]

    def _set_mode(self) -> None:
        """Batches of different heights hold different sensors, so BatchNorm ends with fixed statistics."""
        late = self.step > max((1 - FROZEN_SHARE) * self.recipe.steps, 100)
        self.objective.train(not (late and self.network.any_sensor))

    def _learning_rate(self) -> float:
        done = (self.step + 0.5) / self.recipe.steps
        return self.recipe.learning_rate * min(done / 0.03, (1 + math.cos(math.pi * done)) / 2)

    def _update_average(self) -> None:
        span = max(self.recipe.averaging * self.step, 1)
        for key, x in self.network.state_dict().items():
            if x.is_floating_point():
                self.average[key].lerp_(x, 1 / span)
