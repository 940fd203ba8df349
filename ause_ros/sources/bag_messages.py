"""A bag of ROS 1 or ROS 2 as numbered messages by topic. It needs no ROS."""

import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.sources.messages import CLOUD, deserialised
from ause_ros.sources.storage.base import DAMAGE, ZSTD_MAGIC, unpacked
from ause_ros.sources.storage.parts import open_part


class Bag:
    """Any message can be read by its number at the same cost, in any order."""

    def __init__(self, files: list[Path]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="ause-")
        self._parts = [open_part(file, Path(self._scratch.name)) for file in files]
        self.types = {topic: kind for part in self._parts for topic, kind in part.types.items()}
        self._firsts = {  # the number of each part's first message, and then the total
            topic: [0, *accumulate(len(part.places[topic]) for part in self._parts)] for topic in self.types
        }
        self.warnings = [
            f"{file} is cut short or damaged: "
            f"{sum(len(part.places[topic]) for topic in self.topics(CLOUD))} clouds could be read from it"
            for file, part in zip(files, self._parts, strict=True)
            if not part.whole
        ]

    def topics(self, type_name: str) -> list[str]:
        """Those of this type that have messages."""
        return sorted(topic for topic, kind in self.types.items() if kind == type_name and self.count(topic))

    def count(self, topic: str) -> int:
        return self._firsts[topic][-1]

    def message(self, topic: str, number: int) -> Any:
        """Decoded. One that is damaged raises InputError."""
        at = bisect_right(self._firsts[topic], number) - 1
        part = self._parts[at]
        (data,) = part.read([part.places[topic][number - self._firsts[topic][at]]])
        if isinstance(data := _plain(data, part.ros1), InputError):
            raise InputError(str(data))
        return deserialised(data, self.types[topic], part.ros1)

    def cloud(self, topic: str, number: int) -> Cloud:
        return Cloud.from_message(self.message(topic, number))

    def serialised(self, topics: list[str]) -> Iterator[tuple[str, bytes | InputError, bool]]:
        """One pass over some topics: each message's topic, its bytes, and whether these are ROS 1's."""
        for part in self._parts:
            ordered = sorted(
                ((place, topic) for topic in topics for place in part.places[topic]),
                key=lambda entry: entry[0].block,
            )
            for (_, topic), data in zip(ordered, part.read(place for place, _ in ordered), strict=True):
                yield topic, _plain(data, part.ros1), part.ros1


def _plain(data: bytes | InputError, ros1: bool) -> bytes | InputError:
    """rosbag2 may compress each message by itself."""
    if isinstance(data, InputError) or ros1 or not data.startswith(ZSTD_MAGIC):
        return data
    try:
        return unpacked(data, "zstd")
    except DAMAGE as error:
        return InputError(f"cannot read the message: {error}")


def reopened(files: list[Path]) -> Bag:
    """For a worker that gets many ranges of one bag, and should index and unpack it only once."""
    return _reopened(tuple((file, file.stat().st_mtime_ns) for file in files))


@lru_cache(maxsize=1)
def _reopened(versions: tuple[tuple[Path, int], ...]) -> Bag:
    return Bag([file for file, _ in versions])
