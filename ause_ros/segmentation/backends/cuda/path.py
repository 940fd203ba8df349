"""A whole scan on the device, between one upload and one download."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from ause_ros.segmentation.backends.cuda.projection import project, sources
from ause_ros.segmentation.backends.cuda.sampling import BatchedSampler, Reduction, tiled_summary
from ause_ros.segmentation.backends.sampling import SamplingConfig
from ause_ros.segmentation.path import HostPath, Segmentation, Setup, check_intensity
from ause_ros.segmentation.projection import NOWHERE, RangeView
from ause_ros.sources.street import Street

LEAST_ROOM = 2**17  # points; scans are padded to a power of two, so that one graph serves them all
TOLERANCE = 0.05  # of each quantity's mean; bfloat16 alone moves the starter's by under 0.01
SAME_LABELS = 0.97

log = logging.getLogger(__name__)


class DevicePath:
    """`usual` is the draw that gets a CUDA graph. Any other is launched kernel by kernel."""

    def __init__(self, setup: Setup, usual: SamplingConfig, triton: bool) -> None:
        self.name = "batched, with Triton" if triton else "batched, without Triton"
        self.sample = BatchedSampler(setup.model.network, setup.device, setup.precision, _reduction(triton))
        self._setup, self._usual, self._lock = setup, usual, threading.Lock()
        self._ids = torch.from_numpy(setup.model.classes.id_of_index[1:].astype(np.int32)).to(setup.device)
        self._points = torch.empty(0, 4)
        self._graph: Callable[[], Tensor] | None = None

    @torch.inference_mode()
    def __call__(self, points: np.ndarray, draw: SamplingConfig) -> Segmentation:
        start, device = time.perf_counter(), self._setup.device
        points = np.require(points, np.float32, ["C", "A", "W"])
        with self._lock, torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            self._upload(points)
            run = partial(self._segment, self._points, draw)
            if draw == self._usual and device.type == "cuda":
                self._graph = self._graph or _captured(run)
                packed = self._graph().cpu().numpy()
            else:
                packed = run().cpu().numpy()
        view, label, values = self._unpacked(packed, points)
        check_intensity(view)
        return Segmentation.of(label, values, view, {"sample": time.perf_counter() - start})

    def _upload(self, points: np.ndarray) -> None:
        needed = max(len(points), LEAST_ROOM)
        if not needed <= len(self._points) < 4 * needed:
            self._graph = None
            self._points = torch.empty(1 << (needed - 1).bit_length(), 4, device=self._setup.device)
        self._points[: len(points)].copy_(torch.from_numpy(points))
        self._points[len(points) :].zero_()  # no return

    def _segment(self, points: Tensor, draw: SamplingConfig) -> Tensor:
        """Everything that the host needs, as the bits of one int32 vector."""
        image, owner, pixel, returns = project(points, self._setup.projection)
        by_pixel = self.sample(self._setup.lifted(image), draw)
        source, seen = sources(points, image, owner, pixel)
        by_point = by_pixel[:, source.clamp(min=0)]
        label = self._ids[by_point[0].long()].where(source != NOWHERE, 0)
        values = torch.cat([by_point[1:2].where(seen, 0), by_point[2:].where(seen, 1)])
        parts = image.view(torch.int32), owner, values.view(torch.int32), label, pixel, returns
        return torch.cat([part.int().flatten() for part in parts])

    def _unpacked(self, packed: np.ndarray, points: np.ndarray) -> tuple[RangeView, np.ndarray, np.ndarray]:
        height, width = self._setup.projection.height, self._setup.projection.width
        planes = packed[: 6 * height * width].reshape(6, height, width)
        rows = packed[planes.size : -1].reshape(6, -1)[:, : len(points)]
        view = RangeView(points, planes[:5].view(np.float32), planes[5], rows[5], int(packed[-1]))
        return view, rows[4].astype(np.uint16), rows[:4].view(np.float32)


def _reduction(triton: bool) -> Reduction:
    if not triton:
        return tiled_summary
    from ause_ros.segmentation.backends.cuda.reduction import fused_summary

    return fused_summary


def _captured(run: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """`run` as a CUDA graph. A first run on a side stream compiles, uploads and allocates."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        run()
    with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
        out = run()

    def replay() -> Tensor:
        graph.replay()
        return out

    return replay


def checked_path(setup: Setup, draw: SamplingConfig, definition: HostPath) -> DevicePath | HostPath:
    """The fastest path that agrees with `definition` on a simulated scan, or else `definition` itself."""
    cloud = Street().scan(0).points
    points = np.column_stack([*cloud.xyz(), cloud.field("intensity")])
    expected = definition(points, draw)
    for triton in [True, False] if find_spec("triton") else [False]:
        try:
            path = DevicePath(setup, draw, triton)
            path(points[::2], draw)  # a graph must not remember the scan that it was captured with
            if not (fault := disagreement(path(points, draw), expected)):
                return path
        except Exception as error:  # a missing compiler, an old card, a network that cannot be captured
            fault = repr(error)
        which = "with" if triton else "without"
        log.warning("the GPU path %s Triton failed its check, so a slower one runs: %s", which, fault)
    return definition


def disagreement(found: Segmentation, expected: Segmentation) -> str:
    """What differs by more than half precision explains, or nothing."""
    if (same := np.mean(found.label == expected.label)) < SAME_LABELS:
        return f"{same:.1%} of its labels are the definition's"
    seen = expected.confidence > 0
    for name in "confidence", "predictive", "model", "data":
        ours, theirs = getattr(found, name)[seen], getattr(expected, name)[seen]
        if not np.abs(ours - theirs).sum() <= (TOLERANCE * theirs + 1e-4).sum():
            return f"{name} is off the definition's by {np.abs(ours - theirs).mean():.2g} on average"
    return ""
