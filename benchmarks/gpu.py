"""Checks the GPU path against the plain definition and times it, host to host.

It needs only torch, numpy, numba, safetensors and PyYAML.
"""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ause_ros import Segmenter
from ause_ros.segmentation.backends.cuda.path import DevicePath, disagreement
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.settings import SegmenterSettings
from benchmarks.segmenter import against, full_salsanext, textbook
from benchmarks.timing import Table, first_scans, parser, points_of, timed


def check(name: str, model: Model, scans: list[np.ndarray]) -> Segmenter:
    exact = SegmenterSettings(device="cuda", precision="float32")
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        expected, in_float32 = (
            Segmenter(model, exact, plain=True)(scans[0]),
            Segmenter(model, exact)(scans[0]),
        )
    tuned = Segmenter(model, replace(exact, precision="auto"))
    assert isinstance(tuned.path, DevicePath), f"{name} fell back to the definition"
    for kind, found in ("float32", in_float32), (str(tuned), tuned(scans[0])):
        gap, same = np.abs(found.predictive - expected.predictive), np.mean(found.label == expected.label)
        print(f"{name}, {kind}: {same:.2%} of the labels agree")
        print(f"  99% of the uncertainties are within {np.quantile(gap, 0.99):.1e}")
        assert not disagreement(found, expected), disagreement(found, expected)
    return tuned


def on_gpu(table: Table, scans: list[np.ndarray]) -> None:
    logging.basicConfig()
    print(torch.cuda.get_device_name())
    for name, model in ("default model", Model.load()), ("full SalsaNext", full_salsanext()):
        segmenter = check(name, model, scans)
        plain = timed(partial(textbook, model, "cuda"), scans, 3, warm_up=1)
        against(table, f"GPU, {name}", segmenter, scans, table.row(f"GPU, {name}, textbook loop", plain))


if __name__ == "__main__":
    sequence = parser(__doc__).parse_args().sequence
    on_gpu(Table(), [points_of(scan) for scan in first_scans(sequence)])
