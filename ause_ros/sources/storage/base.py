"""What the containers have in common: an index of messages, and unpacking within a limit."""

import bz2
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap.exceptions import McapError
from rosbags.rosbag1 import ReaderError

from ause_ros.core.errors import InputError
from ause_ros.sources.messages import CLOUD, ODOMETRY, TF

MAX_UNPACKED = 2**29  # bytes of one message or chunk
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# What the libraries raise for a file that is damaged or ends too early.
DAMAGE = (
    *(McapError, ReaderError, sqlite3.DatabaseError, zstandard.ZstdError, struct.error),
    *(AssertionError, EOFError, LookupError, OSError, OverflowError, RuntimeError, ValueError),
)
_WANTED = {CLOUD: CLOUD, TF: TF, ODOMETRY: ODOMETRY, "tf/msg/tfMessage": TF}
_UNPACKERS: dict[str, Any] = {"zstd": zstandard.open, "lz4": lz4.frame.open, "bz2": bz2.open}


class Place(NamedTuple):
    """Where a message is. Places sort in the order of the file."""

    block: int  # the offset of its chunk, or its row
    channel: int = 0
    number: int = 0  # among the channel's messages in that chunk


class Storage:
    """One file. Where its index is lost, it is read from the start for as long as that works."""

    def __init__(self, file: Path) -> None:
        self.file, self.whole = file, True
        self.ros1 = False  # how its messages are serialised
        self.types: dict[str, str] = {}  # of the topics with clouds, transforms or odometry
        self.places: dict[str, list[Place]] = defaultdict(list)  # of each topic's messages
        file.open("rb").close()  # a file that may not be read is not a damaged one
        try:
            self._index()
        except DAMAGE:
            self.whole = False
            self.places.clear()
            try:
                self._salvage()
            except DAMAGE:
                return

    def read(self, places: Iterable[Place]) -> Iterator[bytes | InputError]:
        """For each place, its message or the reason why that cannot be read."""
        raise NotImplementedError

    def _index(self) -> None:
        raise NotImplementedError

    def _salvage(self) -> None:
        raise NotImplementedError

    def _wants(self, topic: str, type_name: str) -> bool:
        package, _, name = type_name.replace("/msg/", "/").partition("/")
        if wanted := _WANTED.get(f"{package}/msg/{name}"):
            return self.types.setdefault(topic, wanted) == wanted
        return False


class ChunkedStorage(Storage):
    """A container that compresses its messages in chunks. A damaged chunk loses only its own."""

    def read(self, places: Iterable[Place]) -> Iterator[bytes | InputError]:
        for place in places:
            chunk = _cached_chunk(self, place.block)
            if isinstance(chunk, InputError):
                yield chunk
            elif place.number < len(messages := chunk.get(place.channel, ())):
                yield messages[place.number]
            else:
                yield InputError(f"{self.file} is damaged: the chunk at byte {place.block} lacks a message")

    def chunk(self, offset: int) -> dict[int, list[bytes]]:
        """The messages of the chunk at `offset`, by channel."""
        raise NotImplementedError

    def _add(self, topic: str, offset: int, channel: int, count: int) -> None:
        self.places[topic] += [Place(offset, channel, number) for number in range(count)]


@lru_cache(maxsize=4)  # a scan's points and its labels may lie in different chunks
def _cached_chunk(storage: ChunkedStorage, offset: int) -> dict[int, list[bytes]] | InputError:
    try:
        return storage.chunk(offset)
    except DAMAGE as error:
        return InputError(f"cannot read the chunk at byte {offset} of {storage.file}: {error}")


def unpacked(data: bytes, compression: str) -> bytes:
    """`data` after zstd, lz4 or bz2 is undone. More than MAX_UNPACKED bytes are refused."""
    if compression in ("", "none"):
        return data
    if compression not in _UNPACKERS:
        raise InputError(f"its compression {compression!r} is none of {', '.join(_UNPACKERS)}")
    if compression == "zstd":
        check_length(zstandard.frame_content_size(data))
    pieces, length = [], 0
    with _UNPACKERS[compression](BytesIO(data), "rb") as stream:
        while piece := stream.read(2**23):
            pieces.append(piece)
            check_length(length := length + len(piece))
    return b"".join(pieces)


def check_length(length: int) -> None:
    if length > MAX_UNPACKED:
        raise InputError(f"it unpacks to more than the limit of {MAX_UNPACKED >> 20} MB")


def exactly(stream: BinaryIO, length: int) -> bytes:
    """The next `length` bytes, which must all be there."""
    check_length(length)
    if len(data := stream.read(length)) < length:
        raise EOFError("it ends too early")
    return data
