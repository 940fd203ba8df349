"""The clock, the unit and the scans that the benchmarks share."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from ause_ros.core.scan import Scan
from ause_ros.sources.semantickitti import KittiSequence

COMMON = [
    "car",
    "road",
    "sidewalk",
    "building",
    "fence",
    "vegetation",
    "trunk",
    "terrain",
    "pole",
    "traffic-sign",
]


# torch, oneDNN, MKL, numba and NumPy read these when they are imported. Our own kernels follow torch.
AVX2_ALONE = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


class _HoldToAvx2(argparse.Action):
    def __call__(self, *_: Any, **__: Any) -> None:
        if not AVX2_ALONE.items() <= os.environ.items():
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, **AVX2_ALONE})


def parser(about: str | None) -> argparse.ArgumentParser:
    """The arguments that every benchmark takes."""
    made = argparse.ArgumentParser(description=about)
    made.add_argument("sequence", type=Path, help="a labelled SemanticKITTI sequence folder")
    made.add_argument("--avx2", nargs=0, action=_HoldToAvx2, help="use no AVX-512, in child processes too")
    return made


def first_scans(sequence: Path, count: int = 10) -> list[Scan]:
    return [
        scan for scan in KittiSequence(sequence, sequence / "labels").read(0, count) if isinstance(scan, Scan)
    ]


def points_of(scan: Scan) -> np.ndarray:
    """(N, 4), as a `Segmenter` takes them."""
    return np.column_stack([*scan.points.xyz(), scan.points.field("intensity")])


def truth_of(scan: Scan) -> np.ndarray:
    assert scan.labels is not None
    return scan.labels.field("label")


def timed(
    work: Callable[[Any], object], inputs: Iterable[Any], repeats: int, warm_up: int = 2, period: float = 0
) -> np.ndarray:
    """Seconds for each call, over the inputs in turn. With a `period`, calls start that far apart."""
    seconds = []
    for item in islice(cycle(inputs), warm_up + repeats):
        start = time.perf_counter()
        work(item)
        seconds.append(time.perf_counter() - start)
        if seconds[-1] < period:
            time.sleep(period - seconds[-1])
    return np.array(seconds[warm_up:])


def megabytes(process: int | None = None, kind: str = "VmRSS") -> float:
    """Resident memory. VmHWM is its peak."""
    lines = Path(f"/proc/{process or os.getpid()}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(kind)) * 1024 / 1e6


class Table:
    """Prints times beside the unit, a plain pass: SalsaNext at 64x2048, in float32 and eager PyTorch."""

    def __init__(self) -> None:
        import torch

        from ause_ros.segmentation.importers.config import KITTI_NORMALISATION
        from ause_ros.segmentation.networks.salsanext import SalsaNext

        network = SalsaNext(20, KITTI_NORMALISATION, sigma=False).eval()
        with torch.inference_mode():
            seconds = timed(network, [torch.rand(1, 5, 64, 2048)], 7, warm_up=1)
        self.unit = float(np.median(seconds))
        instructions = torch.backends.cpu.get_cpu_capability()
        print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {instructions}")
        print(f"{'':56} {'median ms':>10} {'p99 ms':>9} {'plain passes':>13}")
        self.row("one plain pass", seconds)

    def row(self, name: str, seconds: np.ndarray, note: str = "") -> float:
        """Print one line, and return its median."""
        median, tail = np.quantile(seconds, [0.5, 0.99])
        print(
            f"{name:56} {1e3 * median:10.2f} {1e3 * tail:9.2f} {median / self.unit:13.4f}  {note}", flush=True
        )
        return float(median)
