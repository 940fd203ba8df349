"""The optimisation. A step depends on the recipe, its number and the weights alone, so it resumes exactly."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from ause_ros.core.errors import InputError
from ause_ros.segmentation.devices import choose_precision
from ause_ros.segmentation.networks.base import Network
from ause_ros.training.augment import Crops
from ause_ros.training.muon import Muon
from ause_ros.training.objective import LabelLosses, Objective
from ause_ros.training.recipe import Recipe

FROZEN_SHARE = 0.25  # of the steps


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
            image, labels = self.crops(rows, recipe.crop, rng, recipe.is_balanced(step))
            labelled = np.flatnonzero(labels) if labels.any() else np.zeros(1, int)
            images.append(image)
            pixels.append(rng.choice(labelled, recipe.loss_pixels // more))
            targets.append(labels.take(pixels[-1]))
        return np.stack(images), np.stack(pixels), np.stack(targets), rng.integers(2**62, size=1)


class Trainer:
    """Optimises a network, and keeps a moving `average` of its weights."""

    def __init__(self, network: Network, recipe: Recipe, labels: LabelLosses, device: torch.device) -> None:
        self.recipe, self.device, self.step = recipe, device, 0
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = {key: x.clone() for key, x in network.state_dict().items()}
        precision = choose_precision(recipe.precision, device)
        self.objective: nn.Module = Objective(network, recipe, labels, precision == torch.bfloat16).to(device)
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
            weighted = self.recipe.is_balanced(self.step)
            loss = self.objective(*(x.to(self.device) for x in batch), weighted)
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
