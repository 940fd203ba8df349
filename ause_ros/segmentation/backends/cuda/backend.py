"""A whole scan on the device, between one upload and one download."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ause_ros.segmentation.backends.base import Backend, Projector, inference_copy, lifted
from ause_ros.segmentation.backends.cuda.projection import project, sources
from ause_ros.segmentation.backends.cuda.sampling import BatchedSampler, Reduction, tiled_summary
from ause_ros.segmentation.networks.base import Network
from ause_ros.segmentation.projection import NOWHERE, Projection, RangeView
from ause_ros.segmentation.result import Segmentation
from ause_ros.segmentation.uncertainty import SamplingConfig

LEAST_ROOM = 2**17  # points; scans are padded to a power of two, so that one graph serves them all


class CudaBackend(Backend[tuple[Tensor, Tensor]]):
    """With a fixed `Projection`, a whole scan is one CUDA graph. Other views are made on the CPU."""

    def __init__(
        self, network: Network, ids: np.ndarray, device: torch.device, precision: torch.dtype, triton: bool
    ) -> None:
        super().__init__(inference_copy(network, device, precision, tuned=True), ids, device)
        self.name = "batched, with Triton" if triton else "batched, without Triton"
        self.sampler, self._lock = BatchedSampler(self.network, device, _reduction(triton)), threading.Lock()
        self._ids = torch.from_numpy(ids.astype(np.int32)).to(device)
        self._points = torch.empty(0, 4)
        self._graphs: dict[object, Callable[[], Tensor]] = {}

    def logits(self, image: Tensor, sampling: SamplingConfig) -> tuple[Tensor, Tensor]:
        return self.sampler.logits(image.to(self.device), sampling)

    def reduce(
        self, logits: tuple[Tensor, Tensor], pixels: np.ndarray, sampling: SamplingConfig
    ) -> np.ndarray:
        (f, sigma), at = logits, torch.from_numpy(pixels).to(self.device)
        return self.sampler.reduce(f.index_select(2, at), sigma.index_select(1, at), sampling).cpu().numpy()

    @torch.inference_mode()
    def segment(
        self, points: np.ndarray, project: Projector, sampling: SamplingConfig, lift: float = 0.0
    ) -> Segmentation:
        start, device = time.perf_counter(), self.device
        points = np.require(points, np.float32, ["C", "A", "W"])
        with self._lock, torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            if not isinstance(project, Projection):
                return super().segment(points, project, sampling, lift)
            self._upload(points)
            key = project, sampling, lift
            run = partial(self._segment, self._points, *key)
            if key not in self._graphs:
                self._graphs[key] = _captured(run) if device.type == "cuda" else run
            packed = self._graphs[key]().cpu().numpy()
        view, label, values = self._unpacked(packed, points, project)
        return Segmentation.of(label, values, view, {"sample": time.perf_counter() - start})

    def _upload(self, points: np.ndarray) -> None:
        needed = max(len(points), LEAST_ROOM)
        if not needed <= len(self._points) < 4 * needed:
            self._graphs.clear()
            self._points = torch.empty(1 << (needed - 1).bit_length(), 4, device=self.device)
        self._points[: len(points)].copy_(torch.from_numpy(points))
        self._points[len(points) :].zero_()  # no return

    def _segment(self, points: Tensor, projection: Projection, draw: SamplingConfig, lift: float) -> Tensor:
        """Everything that the host needs, as the bits of one int32 vector."""
        image, owner, pixel, returns = project(points, projection)
        by_pixel = self.sampler.reduce(*self.sampler.logits(lifted(image, lift), draw), draw)
        source, seen = sources(points, image, owner, pixel)
        by_point = by_pixel[:, source.clamp(min=0)]
        label = self._ids[(by_point[0].long() + 1).where(source != NOWHERE, 0)]
        values = torch.cat([by_point[1:2].where(seen, 0), by_point[2:].where(seen, 1)])
        parts = image.view(torch.int32), owner, values.view(torch.int32), label, pixel, returns
        return torch.cat([part.int().flatten() for part in parts])

    def _unpacked(
        self, packed: np.ndarray, points: np.ndarray, projection: Projection
    ) -> tuple[RangeView, np.ndarray, np.ndarray]:
        height, width = projection.height, projection.width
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
