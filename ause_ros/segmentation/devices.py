"""Where a network runs, and in what precision."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from llvmlite.binding import get_host_cpu_features

from ause_ros.core.errors import InputError

GPU_NODES = (Path("/dev/nvidia0"), Path("/dev/nvhost-gpu"), Path("/dev/nvgpu"))  # PCs, Jetsons

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        if not gpus and any(node.exists() for node in GPU_NODES):
            log.warning(
                "this machine has a GPU that torch %s cannot use, so the CPU works instead: "
                "install a CUDA build of torch, or set device to cpu",
                torch.__version__,
            )
        return torch.device("cuda" if gpus else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (index or "0").isdecimal()):
        raise InputError(f"device is {name!r}, but must be auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(index or 0) >= gpus:
        raise InputError(f"device is {name}, but torch {torch.__version__} finds {gpus} GPUs")
    return torch.device(name)


@contextmanager
def threads_shared_by(workers: int) -> Iterator[None]:
    """For callers that segment several scans at once, each on a thread of its own."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(before // workers, 1))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    if name == "auto":
        name = "bfloat16" if has_bfloat16(device) else "float32"
    return {"float32": torch.float32, "bfloat16": torch.bfloat16}[name]


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(
        get_host_cpu_features().get("avx512bf16")
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
