"""Where a network runs, and in what precision."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from llvmlite.binding import get_host_cpu_features

from ause_ros.core.errors import InputError

GPU_NODES = (Path("/dev/nvidia0"), Path("/dev/nvhost-gpu"), Path("/dev/nvgpu"))  # PCs, Jetsons

_GPU_LOCK = threading.RLock()

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """The device that the setting `name` means. `auto` takes a GPU only if torch can compute on it."""
    kind, _, index = name.partition(":")
    if name not in ("auto", "cpu") and not (kind == "cuda" and (index or "0").isdecimal()):
        raise InputError(f"device is {name!r}, but must be auto, cpu, cuda or cuda:N")
    if name == "cpu":
        return torch.device("cpu")
    gpu = torch.device("cuda", int(index)) if index else torch.device("cuda")
    if not (reason := _why_unusable(gpu)):
        return gpu
    if name != "auto":
        raise InputError(f"device is {name}, but {reason}")
    hidden_on_purpose = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if (torch.cuda.is_available() or any(node.exists() for node in GPU_NODES)) and not hidden_on_purpose:
        log.warning("this machine has a GPU that torch cannot use, so the CPU works instead: %s", reason)
    return torch.device("cpu")


def _why_unusable(gpu: torch.device) -> str:
    """Empty if it works. torch counts cards that are too old for it, so only running a kernel tells."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} finds 0 GPUs, since it is built without CUDA: install a CUDA build"
    try:
        torch.cuda.init()  # its error names a missing or old driver
        if (gpu.index or 0) >= torch.cuda.device_count():
            return f"torch {torch.__version__} finds {torch.cuda.device_count()} GPUs"
        with exclusive(gpu):
            one = torch.ones(1, 1, 1, 1, device=gpu)
            torch.conv2d(one, one).item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        cause = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, fails on it with: {cause}"
    return ""


@contextmanager
def exclusive(device: torch.device) -> Iterator[None]:
    """Surrounds all work on a GPU. On a CPU it does nothing.

    One thread works at a time, since a process may capture only one CUDA graph at once, and another
    thread's synchronisation would break the capture. And float32 means float32, not cuDNN's default TF32.
    """
    if device.type != "cuda":
        yield
        return
    with _GPU_LOCK, torch.cuda.device(device), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@contextmanager
def threads_shared_by(workers: int) -> Iterator[None]:
    """Divide torch's threads among `workers` threads that each segment scans."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(before // workers, 1))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """The type that the setting `name` means. `auto` is bfloat16 where the hardware has it."""
    if name == "auto":
        name = "bfloat16" if has_bfloat16(device) else "float32"
    return {"float32": torch.float32, "bfloat16": torch.bfloat16}[name]


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(
        get_host_cpu_features().get("avx512bf16")
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.backends.mkldnn.is_available()
    )
