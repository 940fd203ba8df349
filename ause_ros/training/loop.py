"""The optimisation. A step depends on the recipe, its number and the weights alone, so it resumes exactly."""

import math
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.segmentation.devices import choose_precision
from ause_ros.segmentation.networks.base import Network
from ause_ros.training.augment import Crops
from ause_ros.training.losses import logit_sampling_loss, lovasz_loss
from ause_ros.training.muon import Muon
from ause_ros.training.recipe import Recipe

CHECKPOINT_FORMAT = 1
_FREE_ON_RESUME = ("device", "workers", "checkpoint_every", "validate_every", "temperature", "terms")


class Batches(Dataset[tuple[np.ndarray, ...]]):
    """For each step: images, the pixels that the loss samples, their classes (-1 for none), a seed."""

    def __init__(self, crops: Crops, recipe: Recipe, rank: int) -> None:
        self.crops, self.recipe, self.rank = crops, recipe, rank

    def __getitem__(self, step: int) -> tuple[np.ndarray, ...]:
        rng = np.random.default_rng([self.recipe.seed, self.rank, step])
        images, pixels, targets = [], [], []
        for _ in range(self.recipe.batch):
            image, index = self.crops(rng)
            labelled = np.flatnonzero(index) if index.any() else np.zeros(1, int)
            images.append(image)
            pixels.append(rng.choice(labelled, self.recipe.loss_pixels))
            targets.append(index.take(pixels[-1]) - 1)
        return np.stack(images), np.stack(pixels), np.stack(targets), rng.integers(2**62, size=1)


class Objective(nn.Module):
    """The network and its loss, as the one module that torchrun's processes keep in step."""

    weights: Tensor

    def __init__(self, network: Network, recipe: Recipe, weights: np.ndarray, precision: torch.dtype) -> None:
        super().__init__()
        self.network, self.recipe, self.mixed = network, recipe, precision == torch.bfloat16
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float32))

    def forward(self, images: Tensor, pixels: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed):
            logits, sigma = self._at(pixels, images)
        labelled = targets.flatten() >= 0
        target = targets.flatten()[labelled]
        logits, sigma = (x.transpose(0, 1).flatten(1)[:, labelled].float() for x in (logits, sigma))
        if not len(target):
            return logits.sum() + sigma.sum()
        noise = torch.randn(self.recipe.logit_samples, *logits.shape, device=logits.device)
        loss = logit_sampling_loss(logits, sigma, noise, target, self.weights)
        return loss + self.recipe.lovasz * lovasz_loss(logits, target) if self.recipe.lovasz else loss

    def _at(self, pixels: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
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
        return sampled(logits), sampled(torch.zeros_like(logits) if sigma is None else sigma)


class Trainer:
    def __init__(self, network: Network, recipe: Recipe, weights: np.ndarray, device: torch.device) -> None:
        self.recipe, self.device, self.step = recipe, device, 0
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = {key: x.clone() for key, x in network.state_dict().items()}
        precision = choose_precision(recipe.precision, device)
        self.objective: nn.Module = Objective(network, recipe, weights, precision).to(device)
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
            self.objective.train()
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

    def save(self, path: Path, data: str) -> None:
        """`data` identifies the training scans, which a resumed run must share."""
        state = {
            "format": CHECKPOINT_FORMAT,
            "run": self._run(data),
            "step": self.step,
            "network": self.network.state_dict(),
            "average": self.average,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        with replacing(path) as draft:
            torch.save(state, draft)

    def resume(self, path: Path, data: str) -> None:
        try:
            state = torch.load(path, self.device, weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise InputError(f"{path} is damaged: remove it to start afresh") from error
        run = self._run(data)
        if changed := [name for name, value in state["run"].items() if run.get(name) != value]:
            raise InputError(
                f"{path} is from a run that differs in {', '.join(changed)}: choose another --out"
            )
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.average, self.step = state["average"], state["step"]

    def _run(self, data: str) -> dict[str, Any]:
        fixed = {k: v for k, v in self.recipe.values().items() if k not in _FREE_ON_RESUME}
        return {**fixed, "its scans or processes": data}

    def _learning_rate(self) -> float:
        done = (self.step + 0.5) / self.recipe.steps
        return self.recipe.learning_rate * min(done / 0.03, (1 + math.cos(math.pi * done)) / 2)

    def _update_average(self) -> None:
        span = max(self.recipe.averaging * self.step, 1)
        for key, x in self.network.state_dict().items():
            if x.is_floating_point():
                self.average[key].lerp_(x, 1 / span)
