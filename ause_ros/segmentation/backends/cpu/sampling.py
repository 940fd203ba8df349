"""The kernels that feed a `Reduction`: from a linear head's features, or from any network's logits."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros.core.memory import BUFFERS
from ause_ros.segmentation.backends.cpu.functions import smaller, softplus2, transposed
from ause_ros.segmentation.backends.cpu.kernel import Kernel
from ause_ros.segmentation.backends.cpu.reduction import Reduction, groups, noise_table, scratch_size
from ause_ros.segmentation.backends.cpu.simd import LANES, Pointer, Table, Value, loop
from ause_ros.segmentation.backends.plain import Passes
from ause_ros.segmentation.networks.base import LinearHead
from ause_ros.segmentation.uncertainty import QUANTITIES, SamplingConfig

BITS = 1 / math.log(2)


class MaskedHead(NamedTuple):
    """A linear head, its masks and its noise. Each weight matrix is (F + 1, C), with the bias last.

    A pass is the pass with nothing dropped, less its few dropped channels: a fifth of the work.
    """

    logits: Any  # in bits, and divided by (1 - rate) and by the temperature
    sigma: Any  # in bits, before softplus
    noise: Any  # see `noise_table`
    samples: Any
    dropped: Any  # the dropped channels of every pass, end to end
    starts: Any  # (T + 1,): where each pass begins in `dropped`

    @classmethod
    def of(cls, head: LinearHead, sampling: SamplingConfig) -> "MaskedHead":
        def in_bits(layer: nn.Conv2d, scale: float) -> np.ndarray:
            assert layer.bias is not None
            weights = torch.cat([layer.weight.flatten(1).T * scale, layer.bias[None]])
            return (weights * BITS).detach().contiguous().numpy()

        dropped = ~sampling.masks(range(sampling.passes)).kept(head.logits.in_channels)
        logits = in_bits(head.logits, 1 / (1 - sampling.rate)) / np.float32(sampling.temperature)
        if head.sigma is None:
            sigma, sampling = np.zeros_like(logits), replace(sampling, samples=0)
        else:
            sigma = in_bits(head.sigma, 1)
        noise, starts = noise_table(sampling, logits.shape[1]), np.append(0, dropped.sum(axis=1).cumsum())
        return cls(logits, sigma, noise, sampling.samples, dropped.nonzero()[1].copy(), starts)


class Job(NamedTuple):
    """What both kernels are given."""

    pixels: Any  # with the last one repeated to fill a block
    passes: Any
    out: Any  # (5, size) QUANTITIES
    size: Any  # len(pixels)


def summarise_features(features: Tensor, head: MaskedHead, pixels: np.ndarray, exact: bool) -> np.ndarray:
    """QUANTITIES as (5, P), from the (H·W, F) float32 features that enter `head`."""
    channels, classes = features.shape[1], head.logits.shape[1]
    assert channels + 1 == len(head.logits)
    assert pixels.max(initial=0) < len(features)
    sizes = len(head.starts) - 1, head.samples, classes, channels + classes
    return _run(_from_features, pixels, *sizes, features.numpy(), head, channels=channels, exact=exact)


def summarise_passes(passes: Passes, sampling: SamplingConfig, pixels: np.ndarray, exact: bool) -> np.ndarray:
    """QUANTITIES as (5, P), from the logits of every pass."""
    count, size, classes = passes.logits.shape
    assert pixels.max(initial=0) < size
    logits, sigma = (x.contiguous().numpy() for x in passes)
    scale = np.array([BITS / sampling.temperature], np.float32)
    arguments = logits, size * classes, sigma, noise_table(sampling, classes), scale
    return _run(_from_passes, pixels, count, sampling.samples, classes, classes, *arguments, exact=exact)


def _run(
    kernel: Kernel,
    pixels: np.ndarray,
    passes: int,
    samples: int,
    classes: int,
    own: int,
    *arguments: Any,
    **constants: int,
) -> np.ndarray:
    """`own` vectors of scratch come before the reduction's."""
    filled = np.concatenate([pixels, pixels[-1:].repeat(-len(pixels) % LANES)], dtype=np.int64)
    job = Job(filled, passes, BUFFERS.empty(len(QUANTITIES), len(filled)), len(filled))
    items, samples = job.size // LANES, max(samples, 1)
    scratch = own * LANES + scratch_size(passes, samples, classes)
    kernel(items, scratch, job, *arguments, classes=classes, samples=samples, **constants)
    summary: np.ndarray = job.out[:, : len(pixels)]
    return summary


@Kernel
def _from_features(
    item: Value,
    scratch: Pointer,
    job: Job,
    features: Pointer,
    head: MaskedHead,
    *,
    channels: int,
    classes: int,
    samples: int,
    exact: bool,
) -> None:
    inputs, undropped = Table(scratch, channels), Table(scratch.at(channels * LANES), classes)
    reduction = Reduction(undropped.row(1).start, job.passes, samples, classes, exact)

    def add_channel(sums: list[Value], weights: Pointer, channel: Value, group: range, sign: int) -> None:
        x, row = inputs[channel] * sign, weights.at(channel * classes)
        sums[:] = [before + row.broadcast(c) * x for before, c in zip(sums, group, strict=True)]

    def apply(weights: Pointer) -> None:
        for group in groups(classes):
            sums = [weights.broadcast(channels * classes + c) for c in group]
            for channel in loop(channels, sums):
                add_channel(sums, weights, channel, group, 1)
            for c, x in zip(group, sums, strict=True):
                undropped[c] = x

    first = item * LANES
    _gather(inputs, features, channels, job, first)
    for lane in loop(LANES):
        following = job.pixels[smaller(first + LANES + lane, job.size - 1)]
        features.at(following * channels).prefetch(channels)
    apply(head.sigma)
    for c in loop(classes):
        undropped[c] = softplus2(undropped[c])
    reduction.set_noise(undropped, head.noise)
    apply(head.logits)
    for c in loop(classes):
        undropped[c] += reduction.shift[c]
    for group in groups(classes):
        for t in loop(job.passes):
            logits = [undropped[c] for c in group]
            for k in loop(head.starts[t + 1], logits, start=head.starts[t]):
                add_channel(logits, head.logits, head.dropped[k], group, -1)
            reduction.set_logits(t, group, logits)
    _finish(reduction, job, first)


@Kernel
def _from_passes(
    item: Value,
    scratch: Pointer,
    job: Job,
    logits: Pointer,
    pass_size: Value,
    sigma: Pointer,
    noise: Pointer,
    scale: Pointer,
    *,
    classes: int,
    samples: int,
    exact: bool,
) -> None:
    block = Table(scratch, classes)
    reduction = Reduction(block.row(1).start, job.passes, samples, classes, exact)
    first = item * LANES
    _gather(block, sigma, classes, job, first)
    for c in loop(classes):
        block[c] *= BITS
    reduction.set_noise(block, noise)
    for t in loop(job.passes):
        _gather(block, logits.at(t * pass_size), classes, job, first)
        in_bits = [block[c] * scale.broadcast() + reduction.shift[c] for c in range(classes)]
        reduction.set_logits(t, range(classes), in_bits)
    _finish(reduction, job, first)


def _gather(table: Table, values: Pointer, columns: int, job: Job, first: Value) -> None:
    """Turn the rows of LANES pixels into one vector a column."""

    def row(lane: Value | int) -> Pointer:
        return values.at(job.pixels[first + lane] * columns)

    if columns < LANES:
        for lane in loop(LANES):
            for column in loop(columns):
                table.start[column * LANES + lane] = row(lane)[column]
        return
    rows = [row(lane) for lane in range(LANES)]
    for square in loop(math.ceil(columns / LANES)):
        start = smaller(square * LANES, columns - LANES)  # the last square may overlap the one before
        for column, x in enumerate(transposed([each.load(start) for each in rows])):
            table[start + column] = x


def _finish(reduction: Reduction, job: Job, first: Value) -> None:
    for number, quantity in enumerate(reduction.summary()):
        job.out.store(job.size * number + first, quantity)
