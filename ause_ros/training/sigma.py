"""Fitting a σ head to a trained model, with every other weight frozen."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros.core.errors import InputError
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.networks.base import Network
from ause_ros.segmentation.projection import RangeView

PIXELS_A_SCAN = 8192
MAX_PIXELS = 2**19  # of all scans together; beyond it, a random sample is kept
STEPS, BATCH, LOGIT_SAMPLES = 300, 1024, 10
LEARNING_RATE = 0.02
WEIGHT_DECAY = 1.0  # with less, σ overfits a few scans; with more, it hardly depends on the pixel


class _Pixels(NamedTuple):
    """A row for each labelled pixel."""

    features: Tensor  # (P, F): the input of the σ layer
    logits: Tensor  # (P, C)
    right: Tensor  # (P, C) bool: the classes that the pixel's label stands for

    def take(self, rows: Tensor) -> "_Pixels":
        return _Pixels(*(column[rows] for column in self))


def fit_sigma(
    base: Model, views: Iterable[tuple[RangeView, np.ndarray]], members: np.ndarray, seed: int = 0
) -> Model:
    """A copy of `base` with a σ head that minimises the logit-sampling loss. The network runs once a scan.

    `views` has each scan with a label index for each point. `members` is (labels + 1, C) bool: the
    classes that each label stands for. Index 0 is ignored.
    """
    model, random = _with_sigma_layer(base), torch.Generator().manual_seed(seed)
    pixels = None
    for view, labels in views:
        found = _labelled_pixels(model.network, view, torch.from_numpy(members[view.paint(labels).ravel()]))
        found = _sample(found, PIXELS_A_SCAN, random)
        pixels = found if pixels is None else _Pixels(*map(torch.cat, zip(pixels, found, strict=True)))
        pixels = _sample(pixels, MAX_PIXELS, random)
    if pixels is None or not len(pixels.right):
        raise InputError("no labelled point lies in the model's range view, so σ cannot be fitted")
    weight, bias = _fitted(pixels, model.temperature, random)
    _sigma_layer(model.network).load_state_dict({"weight": weight[:, :, None, None], "bias": bias})
    return model


def _with_sigma_layer(base: Model) -> Model:
    """A copy that has a σ layer, and no promise: that held for the old σ."""
    options = {**base.options, "sigma": True} if "sigma" in base.options else base.options
    model = replace(base, options=options, origin=dict(base.origin), promise=None)
    model.take({**model.network.state_dict(), **base.network.state_dict()}, base.name)
    return model


def _sigma_layer(network: Network) -> nn.Conv2d:
    layers = [layer for name, layer in network.named_modules() if name.rpartition(".")[2] == "sigma"]
    if len(layers) != 1 or not isinstance(layers[0], nn.Conv2d) or layers[0].kernel_size != (1, 1):
        raise InputError(f"{type(network).__name__} needs one 1×1 convolution named `sigma` to fit σ alone")
    return layers[0]


@torch.no_grad()
def _labelled_pixels(network: Network, view: RangeView, right: Tensor) -> _Pixels:
    inputs: list[Tensor] = []
    with _sigma_layer(network).register_forward_pre_hook(lambda _, given: inputs.extend(given)):
        logits, _ = network(network.padded(torch.from_numpy(view.image)[None]))
    rows = right.any(dim=1).nonzero()[:, 0]
    return _Pixels(inputs[0][0].flatten(1).T, logits[0].flatten(1).T, right).take(rows)


def _sample(pixels: _Pixels, most: int, random: torch.Generator) -> _Pixels:
    count = len(pixels.right)
    return pixels if count <= most else pixels.take(torch.randperm(count, generator=random)[:most])


def _fitted(pixels: _Pixels, temperature: float, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """The weight (C, F) and bias (C,) of σ before its softplus."""
    # Features have any scale, so the fit is on standardised ones.
    mean, deviation = pixels.features.mean(dim=0), pixels.features.std(dim=0, correction=0)
    scale = 1 / (deviation + 0.1 * deviation.mean() + 1e-6)
    weight = torch.zeros(pixels.logits.shape[1], len(mean), requires_grad=True)
    bias = torch.full((len(weight),), -1.0, requires_grad=True)
    groups = [{"params": [weight], "weight_decay": WEIGHT_DECAY}, {"params": [bias], "weight_decay": 0.0}]
    optimiser = torch.optim.AdamW(groups, LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        batch = pixels.take(torch.randint(len(pixels.right), (BATCH,), generator=random))
        sigma = nn.functional.softplus((batch.features - mean) * scale @ weight.T + bias)
        noise = torch.randn(LOGIT_SAMPLES, *sigma.shape, generator=random)
        log_p = ((batch.logits + sigma * noise) / temperature).log_softmax(dim=2)
        loss = -log_p.masked_fill(~batch.right, -torch.inf).logsumexp(dim=(0, 2)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    unscaled = weight.detach() * scale
    return unscaled, bias.detach() - unscaled @ mean
