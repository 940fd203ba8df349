"""Scans, and what every source of scans offers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.transforms import TransformTree


@dataclass(frozen=True)
class Scan:
    """One sweep of the sensor, with what its source knows about it."""

    name: str  # a frame number, a stamp or a token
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
    """A drive: a bag, a sequence or a scene. It can be pickled, and holds only absolute paths."""

    name: str
    labelled: bool  # whether any scan has labels
    recorded: bool  # whether its points carry predictions
    warnings: list[str]  # data that was lost, such as the end of a bag that was cut short
    topics: Mapping[str, str] = MappingProxyType({})  # of a bag: the topic used for each role
    segmenter: Mapping[str, Any] = MappingProxyType({})  # what `ause segment` made the predictions with

    def __len__(self) -> int: ...

    def read(self, start: int = 0, stop: int | None = None) -> Iterator[Scan | Fault]:
        """One item for each scan from `start` to before `stop`, in order."""
        ...

    def surplus_labels(self) -> dict[str, int]:
        """The `unpaired_labels` and `repeated_labels` of the whole source: those that no scan has."""
        return {}

    def inputs(self) -> set[str]:
        """The files that belong to this source alone. Two sources must not share one."""
        return set()
