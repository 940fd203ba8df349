"""Points in to results out, at T=30 and S=10, against one plain SalsaNext pass."""

import copy
import os
import sys
import tempfile
from dataclasses import replace
from functools import partial
from subprocess import check_output

import numpy as np
import torch

from ause_ros import Segmenter
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.segmentation.uncertainty import Masks, draw_noise, summarise
from benchmarks.timing import Table, timed


@torch.inference_mode()
def textbook(model: Model, device: str, points: np.ndarray) -> None:
    """The whole network, in float32, once for each pass."""
    image, network = (
        torch.from_numpy(model.projection(points).image)[None].to(device),
        model.network.to(device),
    )
    outputs = [network(image, Masks(0, [t], model.dropout)) for t in range(30)]
    sigma = torch.stack([sigma for _, sigma in outputs]).mean(dim=0)[0].flatten(1).T
    noise = torch.from_numpy(draw_noise(0, 10, len(model.classes))).to(device)
    summarise((logits[0].flatten(1).T for logits, _ in outputs), sigma, noise).cpu()


def full_salsanext() -> Model:
    """Random weights take as long as trained ones."""
    torch.manual_seed(0)
    model = replace(Model.load(), architecture="salsanext", options={})
    model.network.eval()
    model.temperature = 0.05
    return model


def against(table: Table, name: str, segmenter: Segmenter, scans: list[np.ndarray], plain: float) -> None:
    """For about five seconds, beside the seconds of the textbook loop."""
    tuned = timed(segmenter, scans, max(int(5 / timed(segmenter, scans, 1, warm_up=1)[0]), 3), warm_up=0)
    note = f"{plain / np.median(tuned):.1f} times as fast as its textbook loop"
    table.row(f"{name}, {segmenter.describe()['precision']}", tuned, note)


def sizes(table: Table, default: Segmenter, scans: list[np.ndarray]) -> None:
    jitter = np.random.default_rng(0).normal(0, 0.02, (1_200_000, 4)) * (1, 1, 1, 0)
    for points in scans[0][::123], (np.resize(np.vstack(scans), (1_200_000, 4)) + jitter).astype(np.float32):
        table.row(f"{len(points):,} points", timed(default, [points], 10))
    for height, width in (16, 512), (128, 2048):
        model = copy.copy(default.model)
        model.projection = replace(model.projection, height=height, width=width)
        table.row(f"{height}x{width}", timed(Segmenter(model, default.settings), scans, 10))


def starts(table: Table) -> None:
    """In fresh processes."""
    first_result = "from ause_ros import Segmenter; Segmenter.load(device='cpu').warm_up()"
    table.row("ause --help", timed(check_output, [[sys.executable, "-m", "ause_ros", "--help"]], 5))
    with tempfile.TemporaryDirectory() as empty:
        start = partial(check_output, env={**os.environ, "NUMBA_CACHE_DIR": empty})
        seconds = timed(start, [[sys.executable, "-c", first_result]], 4, warm_up=0)
    table.row("start to first result, cold", seconds[:1])
    table.row("start to first result, warm", seconds[1:])


def on_cpu(table: Table, scans: list[np.ndarray]) -> Segmenter:
    """Returns the default one."""
    models = {"default model": Model.load(), "full SalsaNext": full_salsanext()}
    # First, since a Segmenter changes the allocator's settings.
    plain = {
        name: table.row(f"{name}, textbook loop", timed(partial(textbook, model, "cpu"), scans, 1, warm_up=0))
        for name, model in models.items()
    }
    for name, model in reversed(models.items()):
        against(table, name, default := Segmenter(model, SegmenterSettings(device="cpu")), scans, plain[name])
    for stage in "project", "sample", "unproject":
        table.row(f"  {stage}", np.array([default(points).seconds[stage] for points in scans]))
    table.row("default model, float32", timed(Segmenter.load(device="cpu", precision="float32"), scans, 50))
    sizes(table, default, scans)
    starts(table)
    return default
