"""What every source of scans yields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.transforms import TransformTree


@dataclass(frozen=True)
class Scan:
    name: str  # a frame number, or a stamp
    points: Cloud  # may hold recorded predictions too
    labels: Cloud | None  # None where the scan is not labelled
    pose: np.ndarray | None = None  # (4, 4): the frame of `points` in its source's fixed frame
    transforms: TransformTree = field(default_factory=TransformTree)  # the whole source's


@dataclass(frozen=True)
class Fault:
    """Stands in for a scan that cannot be used."""

    name: str
    reason: str


class Source(Protocol):
    name: str
    labelled: bool  # whether any scan is
    recorded: bool  # whether its points carry predictions
    warnings: list[str]  # about the source as a whole, such as a bag that was cut short

    def __len__(self) -> int: ...

    def read(self, start: int = 0, stop: int | None = None) -> Iterator[Scan | Fault]:
        """One item for each scan from `start` to before `stop`, in order."""
        ...
