"""ROS 1 bags."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from rosbags.rosbag1.reader import Header, Reader, ReaderError, RecordType, normalize, read_uint32

from ause_ros.sources.storage.base import MAX_UNPACKED, ChunkedStorage, exactly, unpacked

Record = tuple[Header, bytes]


class Ros1(ChunkedStorage):
    """The messages of a chunk that was never closed count as chunks of their own."""

    def chunk(self, offset: int) -> dict[int, list[bytes]]:
        with self.file.open("rb") as stream:
            stream.seek(offset)
            return _by_connection(_contents(stream))

    def _index(self) -> None:
        self.ros1 = True
        with Reader(self.file) as reader:
            for connection in (c for c in reader.connections if self._wants(c.topic, c.msgtype)):
                counts = Counter(entry.chunk_pos for entry in reader.indexes[connection.id])
                for offset, count in counts.items():
                    self._add(connection.topic, offset, connection.id, count)
        for places in self.places.values():
            places.sort()

    def _salvage(self) -> None:
        topics = {}
        with self.file.open("rb") as stream:
            stream.readline(20)  # the version
            while True:
                offset, records = stream.tell(), _contents(stream)
                for header, data in records:
                    if header.get_uint8("op") == RecordType.CONNECTION:
                        topic = normalize(header.get_string("topic"))
                        details = Header.read(BytesIO(len(data).to_bytes(4, "little") + data))
                        if self._wants(topic, details.get_string("type")):
                            topics[header.get_uint32("conn")] = topic
                for connection, messages in _by_connection(records).items():
                    if connection in topics:
                        self._add(topics[connection], offset, connection, len(messages))


def _contents(stream: BinaryIO) -> list[Record]:
    """The next record, or the whole records in it if it is a chunk."""
    header, length = Header.read(stream), read_uint32(stream)
    if header.get_uint8("op") != RecordType.CHUNK:
        return [(header, exactly(stream, length))]
    packed = stream.read(min(length, MAX_UNPACKED))
    return list(_records(BytesIO(unpacked(packed, header.get_string("compression")))))


def _records(stream: BinaryIO) -> Iterator[Record]:
    with suppress(ReaderError, EOFError):  # the end
        while True:
            yield Header.read(stream), exactly(stream, read_uint32(stream))


def _by_connection(records: list[Record]) -> dict[int, list[bytes]]:
    messages = defaultdict(list)
    for header, data in records:
        if header.get_uint8("op") == RecordType.MSGDATA:
            messages[header.get_uint32("conn")].append(data)
    return messages
