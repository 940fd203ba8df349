"""Training scans, projected once and kept on disk, so that any number of them fits."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from ause_ros.segmentation.networks.base import Normalisation
from ause_ros.segmentation.projection import RangeView
from ause_ros.segmentation.sensor import InputStatistics

PIXEL = np.dtype([("flat", "u2"), ("z", "i2"), ("intensity", "u1"), ("index", "u1")])
STEP = 0.0025  # m


@dataclass
class DatasetStatistics:
    """Sums over scans, so that processes can pool theirs."""

    points: np.ndarray  # by class index
    moments: np.ndarray  # (3, 5): the count, sum and sum of squares of each channel
    statistics: np.ndarray  # the sum of each scan's InputStatistics
    scans: int = 0

    def __add__(self, other: "DatasetStatistics") -> "DatasetStatistics":
        return DatasetStatistics(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def normalisation(self) -> Normalisation:
        _, mean, square = self.moments / self.moments[0]
        deviation = np.sqrt(np.maximum(square - mean**2, 1e-4))
        return Normalisation(tuple(mean.tolist()), tuple(deviation.tolist()))

    def input_statistics(self) -> InputStatistics:
        return InputStatistics(*(self.statistics / self.scans).tolist())


class ScanStore:
    """Six bytes a pixel: distance from the axis, z, intensity and class index."""

    def __init__(self, file: Path, classes: int, views: Iterable[tuple[RangeView, np.ndarray]]) -> None:
        self.file, self.shape = file, (0, 0)
        self.census = DatasetStatistics(np.zeros(classes + 1), np.zeros((3, 5)), np.zeros(2))
        present = []
        with file.open("wb") as out:
            for view, truth in views:
                pixels = _packed(view.image, view.paint(truth))
                out.write(pixels.tobytes())
                self.shape = pixels.shape
                self.census += _census(view.image, truth, classes)
                present.append(np.bincount(pixels["index"].ravel(), minlength=classes + 1) > 0)
        self.present = np.array(present)  # (scans, C + 1)

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, scan: int) -> np.ndarray:
        size = self.shape[0] * self.shape[1]
        return np.fromfile(self.file, PIXEL, size, offset=scan * size * PIXEL.itemsize).reshape(self.shape)


def _packed(image: np.ndarray, index: np.ndarray) -> np.ndarray:
    _, x, y, z, intensity = image
    pixels = np.empty(index.shape, PIXEL)
    pixels["flat"] = np.rint(np.hypot(x, y) / STEP).clip(0, 2**16 - 1)
    pixels["z"] = np.rint(z / STEP).clip(-(2**15), 2**15 - 1)
    pixels["intensity"], pixels["index"] = np.rint(intensity * 255), index
    return pixels


def _census(image: np.ndarray, truth: np.ndarray, classes: int) -> DatasetStatistics:
    values = image[:, image[0] > 0].astype(float)
    return DatasetStatistics(
        np.bincount(truth, minlength=classes + 1),
        np.stack([(values**power).sum(axis=1) for power in range(3)]),
        np.array(astuple(InputStatistics.of(image))),
        scans=1,
    )
