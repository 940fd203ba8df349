"""Points in to results out, at T = 30 and S = 10, against one plain SalsaNext pass."""

import math
import os
import sys
import tempfile
from dataclasses import replace
from functools import partial
from subprocess import check_output

import numpy as np
import torch

from ause_ros import Segmenter
from ause_ros.segmentation.backends.plain import by_pixel
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.segmentation.uncertainty import summarise
from ause_ros.sources.street import Street
from benchmarks.timing import Table, points_of, timed

# The lowest and highest elevation in degrees, beams and columns.
SENSORS = [(-22.5, 22.5, 128, 2048), (-22.5, 22.5, 128, 1024), (-30.67, 10.67, 32, 1085), (-15, 15, 16, 1800)]
FIRST_RESULT = """
from ause_ros import Segmenter
Segmenter.load(device="cpu").warm_up()
from benchmarks.timing import megabytes
print(megabytes(kind="VmHWM"))
"""


class StreetSeenBy(Street):
    """The simulated street through up to 64 beams, by elevation. Spare ones point at the sky."""

    def __init__(self, elevations: np.ndarray, columns: int) -> None:
        super().__init__()
        self._beams, self._columns = np.append(elevations, [90] * (64 - len(elevations))), columns


def simulated(lowest: float, highest: float, beams: int, columns: int) -> np.ndarray:
    """One scan of a sensor with evenly spaced beams."""
    parts = np.array_split(np.linspace(highest, lowest, beams), math.ceil(beams / 64))
    return np.vstack([points_of(StreetSeenBy(part, columns).scan(0)) for part in parts])


@torch.inference_mode()
def textbook(plain: Segmenter, points: np.ndarray) -> None:
    """The whole network, in float32, once for each pass."""
    network, sampling = plain.backend.network, plain.sampling()
    image = network.padded(torch.from_numpy(plain.projection(points).image)[None].to(plain.device))
    outputs = [network(image, sampling.masks([t])) for t in range(sampling.passes)]
    sigma = by_pixel(torch.stack([sigma for _, sigma in outputs]).mean(dim=0))
    noise = torch.from_numpy(sampling.noise(len(plain.classes))).to(plain.device)
    summarise((by_pixel(logits) for logits, _ in outputs), sigma, noise, sampling.temperature).cpu()


def models() -> dict[str, Model]:
    """SalsaNext has random weights, which take as long as trained ones."""
    torch.manual_seed(0)
    bundled = Model.load()
    salsanext = replace(bundled, architecture="salsanext", options={}, temperature=0.05)
    return {"bundled model": bundled, "full SalsaNext": salsanext}


def against_textbook(table: Table, name: str, segmenter: Segmenter, scans: list[np.ndarray]) -> None:
    """The segmenter for about five seconds, and then the textbook loop on the same weights."""
    repeats = max(int(5 / timed(segmenter, scans, 1, warm_up=1)[0]), 2)
    tuned = table.row(
        f"{name}, {segmenter.describe()['precision']}", timed(segmenter, scans, repeats, warm_up=0)
    )
    plain = Segmenter(segmenter.model, replace(segmenter.settings, precision="float32"), plain=True)
    loop = timed(partial(textbook, plain), scans, 1, warm_up=int(plain.device.type == "cuda"))
    table.row("  textbook loop", loop, f"{loop[0] / tuned:.1f} times as long")


def other_inputs(table: Table, segmenter: Segmenter, scans: list[np.ndarray]) -> None:
    inputs = {f"simulated {sensor[2]} x {sensor[3]}": simulated(*sensor) for sensor in SENSORS}
    depths = np.random.default_rng(0).normal(1, 0.001, (10, len(scans[0]), 1)).astype(np.float32)
    inputs["each point ten times"] = np.vstack(scans[0] * depths)
    for name, points in inputs.items():
        height, width = segmenter(points).view.owner.shape
        table.row(f"{name}: {len(points):,} points, {height}x{width}", timed(segmenter, [points], 20))


def starts(table: Table) -> None:
    """In fresh processes. A cold start has no compiled kernels on disk."""
    table.row("ause --help", timed(check_output, [[sys.executable, "-m", "ause_ros", "--help"]], 5))
    peaks: list[float] = []

    def start(cache: str) -> None:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        peaks.append(float(check_output([sys.executable, "-c", FIRST_RESULT], env=environment)))

    with tempfile.TemporaryDirectory() as folder:
        for kind in "cold", "warm":
            seconds = timed(start, [f"{folder}/{number}" for number in range(3)], 3, warm_up=0)
            table.row(f"start to first result, {kind}", seconds, f"peak memory {peaks[-1]:.0f} MB")


def on_cpu(table: Table, scans: list[np.ndarray]) -> None:
    bundled = Segmenter.load(device="cpu")
    table.row("bundled model", timed(bundled, scans, 200))
    table.row("  at 10 Hz", timed(bundled, scans, 50, period=0.1))
    table.row("  exact", timed(Segmenter.load(device="cpu", precision="float32"), scans, 50))
    other_inputs(table, bundled, scans)
    starts(table)
    for name, model in models().items():
        against_textbook(table, name, Segmenter(model, SegmenterSettings(device="cpu")), scans)
