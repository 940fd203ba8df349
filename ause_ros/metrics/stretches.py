"""Counts by stretch of a drive, in fixed memory.

Points of one object or one street are not independent, but stretches far enough apart nearly are.
So every interval and bound is taken over stretches.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.metrics.histogram import COARSE, FINE, OCTAVES
from ause_ros.metrics.partition import Partition, time_of
from ause_ros.metrics.points import ScanInfo, ScoredPoints

MAX_STRETCHES = 16  # few and long, so that neighbours share little
TRUE_POSITIVE, FALSE_POSITIVE, FALSE_NEGATIVE = range(3)
_BLOCK = 1 << COARSE, 3  # one octave's bins, each with those three counts
_UNUSED = -1


class Stretch:
    """Counts by measure, class and coarse bin. Only the octaves of bins that are used take memory."""

    def __init__(self, measures: int, classes: int) -> None:
        self.span: list[int] = []  # its first and last `time_of`
        self._block_of = np.full((measures, classes + 1, OCTAVES), _UNUSED, np.int32)
        self._blocks: np.ndarray = np.zeros((0, *_BLOCK), np.int64)

    def count(self, measure: int, truth: np.ndarray, predicted: np.ndarray, bins: np.ndarray) -> None:
        """Add points by their fine bins."""
        done = 0
        while done < len(bins):
            used = self._make_room(2)
            done = _count(self._block_of[measure], self._blocks, used, truth, predicted, bins, done)

    def packed(self) -> tuple[np.ndarray, np.ndarray]:
        """The used octaves, numbered through all measures and classes, and their blocks of counts."""
        octaves = np.flatnonzero(self._block_of != _UNUSED)
        return octaves, self._blocks[self._block_of.take(octaves)]

    def add_packed(self, octaves: np.ndarray, blocks: np.ndarray) -> None:
        new = octaves[self._block_of.take(octaves) == _UNUSED]
        self._block_of.put(new, self._make_room(len(new)) + np.arange(len(new)))
        self._blocks[self._block_of.take(octaves)] += blocks

    def cover(self, times: list[int]) -> None:
        self.span = [min(self.span + times), max(self.span + times)]

    def merge(self, other: "Stretch") -> None:
        self.add_packed(*other.packed())
        self.cover(other.span)

    def of_class(self, measure: int, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The octaves that a class uses, and their blocks."""
        octaves = np.flatnonzero(self._block_of[measure, index] != _UNUSED)
        return octaves, self._blocks[self._block_of[measure, index, octaves]]

    def _make_room(self, blocks: int) -> int:
        """For so many more blocks. Returns how many are in use."""
        used = int(self._block_of.max()) + 1
        if used + blocks > len(self._blocks):
            self._blocks = np.concatenate([self._blocks[:used], np.zeros((blocks + 256, *_BLOCK), np.int64)])
        return used


class StretchCounts:
    """Each class's hits, false alarms and misses, by uncertainty and by stretch."""

    def __init__(self, classes: int, measures: tuple[str, ...]) -> None:
        self.classes, self.measures = classes, measures
        self._partition = Partition(partial(Stretch, len(measures), classes), MAX_STRETCHES)

    def __iter__(self) -> Iterator[Stretch]:
        """In order of time within each source."""
        return iter(self._partition)

    def add(self, scan: ScanInfo, points: ScoredPoints) -> None:
        """Add a scored scan."""
        stretch = self._partition.at(scan)
        stretch.cover([time_of(scan)])
        for number, measure in enumerate(self.measures):
            stretch.count(number, points.truth, points.predicted, points.bins[measure])

    def merge(self, other: "StretchCounts") -> None:
        self._partition.merge(other._partition)

    def of_class(self, index: int, measure: str) -> tuple[np.ndarray, np.ndarray]:
        """The coarse bins that a class uses, and its (stretches, those bins, 3) counts."""
        parts = [stretch.of_class(self.measures.index(measure), index) for stretch in self]
        octaves = np.array(sorted({octave for own, _ in parts for octave in own.tolist()}), int)
        counts = np.zeros((len(parts), len(octaves), *_BLOCK), np.int64)
        for row, (own, blocks) in zip(counts, parts, strict=True):
            row[np.searchsorted(octaves, own)] = blocks
        octave, within = np.nonzero(counts.sum(axis=0).any(axis=-1))
        return (octaves[octave] << COARSE) + within, counts[:, octave, within]

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """As plain data and arrays."""
        entries, arrays = [], {}
        for number, (key, stretch) in enumerate(sorted(self._partition.values.items())):
            octaves, blocks = stretch.packed()
            used = np.flatnonzero(blocks != 0)
            entries.append({"key": key, "span": stretch.span})
            arrays[f"octaves.{number}"] = octaves
            arrays[f"counts.{number}"] = np.stack([used, blocks.take(used)])
        return {"level": self._partition.level, "stretches": entries}, arrays

    def restore(self, plain: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        """Add what `state` gave."""
        for number, entry in enumerate(plain["stretches"]):
            octaves = arrays[f"octaves.{number}"]
            blocks = np.zeros((len(octaves), *_BLOCK), np.int64)
            blocks.put(*arrays[f"counts.{number}"])
            stretch = self._partition.covering(entry["key"], plain["level"])
            stretch.add_packed(octaves, blocks)
            stretch.cover(entry["span"])


def effective_stretches(points: np.ndarray) -> np.ndarray:
    """How many equal stretches these are worth (Kish), from each one's points along the first axis."""
    points = points.astype(float)
    return points.sum(axis=0) ** 2 / np.maximum((points**2).sum(axis=0), 1e-12)


@compiled
def _count(
    block_of: np.ndarray,
    blocks: np.ndarray,
    used: int,
    truth: np.ndarray,
    predicted: np.ndarray,
    bins: np.ndarray,
    start: int,
) -> int:
    """Count points from `start` until the blocks run out, and return the first that is left."""
    for i in range(np.uint64(start), np.uint64(len(bins))):
        if truth[i] == IGNORED:
            continue
        octave, within = np.uint8(bins[i] >> FINE), np.uint8(bins[i]) >> np.uint8(FINE - COARSE)
        for index in truth[i], predicted[i]:
            if block_of[index, octave] == _UNUSED:
                if used == len(blocks):
                    return int(i)
                block_of[index, octave] = used
                used += 1
        own = np.uint32(block_of[truth[i], octave])
        if truth[i] == predicted[i]:
            blocks[own, within, TRUE_POSITIVE] += 1
        else:
            blocks[own, within, FALSE_NEGATIVE] += 1
            blocks[np.uint32(block_of[predicted[i], octave]), within, FALSE_POSITIVE] += 1
    return len(bins)
