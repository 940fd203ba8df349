"""This process among those that torchrun started, or alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch

from ause_ros.segmentation.devices import choose_device

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    rank: int
    size: int
    device: torch.device

    def gather(self, value: T) -> list[T]:
        """Every process's value, in the order of their ranks."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            torch.distributed.all_gather_object(values, value)
        return values


@contextmanager
def process_group(device_name: str) -> Iterator[ProcessGroup]:
    """Join torchrun's other processes, if there are any."""
    device, size = choose_device(device_name), int(os.environ.get("WORLD_SIZE", 1))
    if size == 1:
        yield ProcessGroup(0, 1, device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # The others wait while the first validates.
    torch.distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=6)
    )
    try:
        yield ProcessGroup(torch.distributed.get_rank(), size, device)
    finally:
        torch.distributed.destroy_process_group()
