"""A drive cut into a fixed number of stretches, however long it turns out to be."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any, Generic, Protocol, TypeVar

from ause_ros.core.stamps import PERIOD
from ause_ros.metrics.points import ScanInfo

_TIME_BITS = 64


class Mergeable(Protocol):
    def merge(self, other: Any) -> None: ...


T = TypeVar("T", bound=Mergeable)


def time_of(scan: ScanInfo) -> int:
    """The scan's stamp in nanoseconds. Where stamps are zero, scans are taken to come at 10 Hz."""
    return (scan.stamp or scan.number * PERIOD) % 2**_TIME_BITS


class Partition(Generic[T]):
    """One value for each stretch of time in each source, and at most `limit` of them.

    When there would be more, stretches double in length and neighbours merge. With more sources than
    `limit`, whole sources merge. The outcome does not depend on the order of the scans.
    """

    def __init__(self, empty: Callable[[], T], limit: int) -> None:
        self._empty, self._limit = empty, limit
        self.level = 0  # a stretch is 2^level nanoseconds long
        self.values: dict[int, T] = {}

    def at(self, scan: ScanInfo) -> T:
        """The value of the stretch that holds the scan."""
        position = zlib.crc32(scan.source.encode(errors="replace")) << _TIME_BITS | time_of(scan)
        return self.covering(position, 0)

    def covering(self, key: int, level: int) -> T:
        """The value of the stretch that holds stretch `key` of a partition at `level`."""
        while self.level < level or self._has_no_room_for(key >> (self.level - level)):
            self._double()
        key >>= self.level - level
        if key not in self.values:
            self.values[key] = self._empty()
        return self.values[key]

    def merge(self, other: "Partition[T]") -> None:
        for key, value in other.values.items():
            self.covering(key, other.level).merge(value)

    def __iter__(self) -> Iterator[T]:
        return (self.values[key] for key in sorted(self.values))

    def _has_no_room_for(self, key: int) -> bool:
        return key not in self.values and len(self.values) == self._limit

    def _double(self) -> None:
        shorter, self.values, self.level = self.values, {}, self.level + 1
        for key, value in shorter.items():
            if (first := self.values.setdefault(key >> 1, value)) is not value:
                first.merge(value)
