"""The files of a bag, whole or cut short, as raw PointCloud2 messages by topic."""

import bz2
import re
import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame
import zstandard
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags import rosbag1

CLOUD_TYPES = ("sensor_msgs/msg/PointCloud2", "sensor_msgs/PointCloud2")
# How the libraries meet a file that ends too early or is damaged.
DAMAGE = (
    McapError,
    rosbag1.ReaderError,
    sqlite3.DatabaseError,
    zstandard.ZstdError,
    struct.error,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class Storage:
    """One file. Where its index is lost, it is read from the start for as long as that works."""

    ros1 = False

    def __init__(self, file: Path) -> None:
        self.file, self.whole = file, True
        try:
            self.counts = self._indexed_counts()
        except DAMAGE:
            self.whole, self.counts = False, Counter()
            with suppress(*DAMAGE):
                self.counts.update(topic for topic, _ in self._salvage())

    def messages(self, topic: str, start: int) -> Iterator[bytes]:
        if self.whole:
            return self._indexed(topic, start)
        salvaged = (data for name, data in self._salvage() if name == topic)
        return islice(salvaged, start, self.counts[topic])

    def _indexed_counts(self) -> Counter[str]:
        raise NotImplementedError

    def _indexed(self, topic: str, start: int) -> Iterator[bytes]:
        raise NotImplementedError

    def _salvage(self) -> Iterator[tuple[str, bytes]]:
        raise NotImplementedError


class Mcap(Storage):
    def _indexed_counts(self) -> Counter[str]:
        with self.file.open("rb") as stream:
            summary = SeekingReader(stream).get_summary()
        if not (summary and summary.statistics and summary.channels):  # written without an index
            return Counter(topic for topic, _ in self._salvage())
        counts: Counter[str] = Counter()
        for channel in summary.channels.values():
            if self._is_cloud(channel, summary.schemas):
                counts[channel.topic] += summary.statistics.channel_message_counts.get(channel.id, 0)
        return counts

    def _indexed(self, topic: str, start: int) -> Iterator[bytes]:
        with self.file.open("rb") as stream:
            messages = SeekingReader(stream).iter_messages([topic], log_time_order=False)
            yield from (message.data for _, _, message in islice(messages, start, None))

    def _salvage(self) -> Iterator[tuple[str, bytes]]:
        schemas, topics = {}, {}
        with self.file.open("rb") as stream:
            for record in StreamReader(stream).records:
                if isinstance(record, Schema):
                    schemas[record.id] = record
                elif isinstance(record, Channel) and self._is_cloud(record, schemas):
                    topics[record.id] = record.topic
                elif isinstance(record, Message) and record.channel_id in topics:
                    yield topics[record.channel_id], record.data

    def _is_cloud(self, channel: Channel, schemas: dict[int, Schema]) -> bool:
        cloud = channel.schema_id in schemas and schemas[channel.schema_id].name in CLOUD_TYPES
        self.ros1 |= cloud and channel.message_encoding == "ros1"
        return cloud


class Sqlite(Storage):
    _CLOUDS = f"FROM messages CROSS JOIN topics ON topics.id = topic_id WHERE type = '{CLOUD_TYPES[0]}'"

    def _indexed_counts(self) -> Counter[str]:
        return Counter(name for (name,) in self._rows(f"SELECT name {self._CLOUDS}"))

    def _indexed(self, topic: str, start: int) -> Iterator[bytes]:
        query = f"SELECT data {self._CLOUDS} AND name = ? ORDER BY messages.id LIMIT -1 OFFSET ?"
        return (data for (data,) in self._rows(query, topic, start))

    def _salvage(self) -> Iterator[tuple[str, bytes]]:
        with closing(self._open()) as database:
            database.execute("PRAGMA writable_schema = ON")  # tolerates a file that is too short
            query, last = (f"SELECT messages.id, name, data {self._CLOUDS} AND messages.id > ? LIMIT 1", -1)
            while row := database.execute(query, (last,)).fetchone():
                last, topic, data = row
                yield topic, data

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        with closing(self._open()) as database:
            yield from database.execute(query, values)

    def _open(self) -> sqlite3.Connection:
        # A recorder that was killed leaves its last messages in a log, which `immutable` would miss.
        mode = "mode=ro" if Path(f"{self.file}-wal").exists() else "immutable=1"
        return sqlite3.connect(f"{self.file.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False)


class Ros1(Storage):
    ros1 = True
    _MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"

    def _indexed_counts(self) -> Counter[str]:
        with rosbag1.Reader(self.file) as reader:
            topics = reader.topics.items()
            return Counter({name: t.msgcount for name, t in topics if t.msgtype in CLOUD_TYPES})

    def _indexed(self, topic: str, start: int) -> Iterator[bytes]:
        with rosbag1.Reader(self.file) as reader:
            messages = reader.messages(reader.topics[topic].connections)
            yield from (data for _, _, data in islice(messages, start, None))

    def _salvage(self) -> Iterator[tuple[str, bytes]]:
        topics = {}
        with self.file.open("rb") as stream:
            stream.readline(20)
            for header, data in self._records(stream):
                if header[b"op"] == self._CONNECTION and _fields(data)[b"type"].decode() in CLOUD_TYPES:
                    topics[header[b"conn"]] = header[b"topic"].decode()
                elif header[b"op"] == self._MESSAGE and header[b"conn"] in topics:
                    yield topics[header[b"conn"]], data

    def _records(self, stream: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
        """With the chunks unpacked."""
        while True:
            header = _fields(_sized(stream))
            if header[b"op"] != self._CHUNK:
                yield header, _sized(stream)
            elif header[b"compression"] == b"none":
                stream.read(4)  # its records follow as they are
            else:
                unpack = bz2.decompress if header[b"compression"] == b"bz2" else lz4.frame.decompress
                with suppress(EOFError):
                    yield from self._records(BytesIO(unpack(_sized(stream))))


def _sized(stream: BinaryIO) -> bytes:
    size = int.from_bytes(prefix := stream.read(4), "little")
    if len(prefix) < 4 or len(data := stream.read(size)) < size:
        raise EOFError
    return data


def _fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, value = _sized(stream).partition(b"=")
        fields[name] = value
    return fields


KINDS = {".mcap": Mcap, ".db3": Sqlite, ".bag": Ros1, ".active": Ros1}


def bag_files(path: Path) -> list[Path]:
    """The file itself, or a folder's parts in the order of their numbers."""

    def numbered(file: Path) -> list[str]:
        return [part.zfill(20) for part in re.split(r"(\d+)", file.name)]

    files = [path] if path.is_file() else [f for f in path.iterdir() if not f.name.startswith(".")]
    return sorted((f for f in files if Path(f.name.removesuffix(".zstd")).suffix in KINDS), key=numbered)


def open_storage(file: Path, scratch: Path) -> Storage:
    """A file that is compressed as a whole is unpacked into `scratch`."""
    if file.suffix == ".zstd":
        unpacked = scratch / file.stem
        with zstandard.open(file) as packed, unpacked.open("wb") as out, suppress(zstandard.ZstdError):
            shutil.copyfileobj(packed, out)
        file = unpacked
    return KINDS[file.suffix](file)
