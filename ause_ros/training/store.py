"""Training scans, projected once and kept on disk, so that any number of them fits."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ause_ros.segmentation.networks.base import Normalisation
from ause_ros.segmentation.projection import RangeView
from ause_ros.segmentation.sensor import InputStatistics

# `flat` is the distance from the sensor's vertical axis. It and z count in steps of STEP.
PIXEL = np.dtype([("flat", "u2"), ("z", "i2"), ("label", "u2"), ("intensity", "u1")])
STEP = 0.0025  # m


@dataclass(frozen=True)
class LabelledView:
    """A scan as the network sees it, with its labels."""

    view: RangeView
    labels: np.ndarray  # (N,), numbers of a `LabelTable`
    source: int  # which of the training sources it comes from


@dataclass(frozen=True)
class StoredScan:
    pixels: np.ndarray  # (H, W) of PIXEL
    columns_per_turn: int
    sensor_z: float  # m, in the coordinates of the network's input


@dataclass
class DatasetStatistics:
    """Sums over scans, so that processes can pool theirs."""

    points: np.ndarray  # by label
    moments: np.ndarray  # (3, 5): the count, sum and sum of squares of each channel
    statistics: np.ndarray  # the sum of each scan's InputStatistics
    scans: int = 0

    @classmethod
    def of(cls, scan: LabelledView, labels: int) -> "DatasetStatistics":
        image = scan.view.image
        values = image[:, image[0] > 0].astype(float)
        moments = np.stack([np.full(5, values.shape[1]), values.sum(axis=1), (values * values).sum(axis=1)])
        points = np.bincount(scan.labels, minlength=labels)
        return cls(points, moments, np.array(astuple(InputStatistics.of(image))), scans=1)

    def __add__(self, other: "DatasetStatistics") -> "DatasetStatistics":
        return DatasetStatistics(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def normalisation(self) -> Normalisation:
        _, mean, square = self.moments / self.moments[0]
        deviation = np.sqrt(np.maximum(square - mean**2, 1e-4))
        return Normalisation(tuple(mean.tolist()), tuple(deviation.tolist()))

    def input_statistics(self) -> InputStatistics:
        return InputStatistics(*(self.statistics / self.scans).tolist())


class ScanStore:
    """Writes the views into `file`, seven bytes a pixel, and reads them back by number."""

    def __init__(self, file: Path, labels: int, scans: Iterable[LabelledView]) -> None:
        self.file = file
        self.statistics = DatasetStatistics(np.zeros(labels), np.zeros((3, 5)), np.zeros(2))
        self._entries: list[_Entry] = []
        pixel_counts, sources = [], []
        with file.open("wb") as out:
            for scan in scans:
                self._entries.append(_Entry.of(scan.view, out.tell()))
                out.write((pixels := _packed(scan)).tobytes())
                self.statistics += DatasetStatistics.of(scan, labels)
                pixel_counts.append(np.bincount(pixels["label"].ravel(), minlength=labels))
                sources.append(scan.source)
        self.pixel_counts = np.array(pixel_counts)  # (scans, labels)
        self.sources = np.array(sources)  # (scans,)
        self.rows = np.array([entry.rows for entry in self._entries])

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, scan: int) -> StoredScan:
        entry = self._entries[scan]
        pixels = np.fromfile(self.file, PIXEL, entry.rows * entry.columns, offset=entry.offset)
        return StoredScan(pixels.reshape(entry.rows, entry.columns), entry.columns_per_turn, entry.sensor_z)


class _Entry(NamedTuple):
    offset: int
    rows: int
    columns: int
    columns_per_turn: int
    sensor_z: float

    @classmethod
    def of(cls, view: RangeView, offset: int) -> "_Entry":
        rows, columns = view.owner.shape
        if view.fitted is None:
            return cls(offset, rows, columns, columns, 0.0)
        return cls(offset, rows, columns, view.fitted.columns_per_turn, float(view.fitted.levelling[2, 3]))


def _packed(scan: LabelledView) -> np.ndarray:
    _, x, y, z, intensity = scan.view.image
    pixels = np.empty(x.shape, PIXEL)
    pixels["flat"] = np.rint(np.hypot(x, y) / STEP).clip(0, 2**16 - 1)
    pixels["z"] = np.rint(z / STEP).clip(-(2**15), 2**15 - 1)
    pixels["intensity"], pixels["label"] = np.rint(intensity * 255), scan.view.paint(scan.labels)
    return pixels
