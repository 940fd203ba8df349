"""Checks the GPU backend against the plain definition, and times it from points in to results out."""

import logging
from dataclasses import replace

import numpy as np
import torch

from ause_ros import Segmenter
from ause_ros.segmentation.backends.choice import disagreement
from ause_ros.segmentation.backends.cuda.backend import CudaBackend
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.settings import SegmenterSettings
from benchmarks.segmenter import against_textbook, models
from benchmarks.timing import Table, first_scans, parser, points_of


def checked(name: str, model: Model, points: np.ndarray) -> Segmenter:
    """The default segmenter, once it and the float32 one agree with the definition."""
    exact = SegmenterSettings(device="cuda", precision="float32")
    expected = Segmenter(model, exact, plain=True)(points)
    for precision in "float32", "auto":
        segmenter = Segmenter(model, replace(exact, precision=precision))
        assert isinstance(segmenter.backend, CudaBackend), f"{name} fell back to the definition"
        found = segmenter(points)
        gap, same = np.abs(found.predictive - expected.predictive), np.mean(found.label == expected.label)
        print(f"{name}, {segmenter}: {same:.2%} of the labels agree")
        print(f"  99% of the uncertainties are within {np.quantile(gap, 0.99):.1e}")
        assert not disagreement(found, expected), disagreement(found, expected)
    return segmenter


def on_gpu(table: Table, scans: list[np.ndarray]) -> None:
    logging.basicConfig()
    print(torch.cuda.get_device_name())
    for name, model in models().items():
        against_textbook(table, f"GPU, {name}", checked(name, model, scans[0]), scans)


if __name__ == "__main__":
    sequence = parser(__doc__).parse_args().sequence
    on_gpu(Table(), [points_of(scan) for scan in first_scans(sequence)])
