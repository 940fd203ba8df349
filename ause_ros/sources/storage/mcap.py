"""MCAP files, with ROS 2 or ROS 1 encoding."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from io import SEEK_END, BytesIO
from typing import Any, BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import MAGIC_SIZE, CRCValidationError, breakup_chunk, read_magic
from mcap.summary import Summary

from ause_ros.core.errors import InputError
from ause_ros.sources.storage.base import DAMAGE, ChunkedStorage, check_length, exactly, unpacked

_PREFIX = struct.Struct("<BQ")  # of every record: its opcode and length
_MESSAGE_INDEX = struct.Struct("<BQHI")  # the prefix, the channel, and the bytes of its entries
_FOOTER = struct.Struct("<BQQQI")  # the prefix, two offsets into the summary, and its checksum
_ENTRY = 16  # bytes for each message in a message index


class Mcap(ChunkedStorage):
    """A message or a definition outside any chunk counts as a chunk of its own."""

    def chunk(self, offset: int) -> dict[int, list[bytes]]:
        with self.file.open("rb") as stream:
            stream.seek(offset)
            return _by_channel(_contents(*_record(stream)))

    def _index(self) -> None:
        with self.file.open("rb") as stream:
            _check_summary(stream)
            summary = SeekingReader(stream).get_summary()
            if summary and self._follow(summary, stream):
                return
        self.places.clear()
        self._salvage()  # an MCAP without a full index is valid too

    def _follow(self, summary: Summary, stream: BinaryIO) -> bool:
        """Add the messages that the file's index lists. Returns whether these are all."""
        channels = [c for c in summary.channels.values() if self._wants_channel(c, summary.schemas)]
        for chunk in sorted(summary.chunk_indexes, key=lambda chunk: chunk.chunk_start_offset):
            for channel in (c for c in channels if c.id in chunk.message_index_offsets):
                stream.seek(chunk.message_index_offsets[channel.id])
                opcode, length, number, size = _MESSAGE_INDEX.unpack(stream.read(_MESSAGE_INDEX.size))
                if (opcode, number) != (Opcode.MESSAGE_INDEX, channel.id) or size > min(
                    length, chunk.uncompressed_size
                ):
                    return False
                self._add(channel.topic, chunk.chunk_start_offset, channel.id, size // _ENTRY)
        counts = summary.statistics.channel_message_counts if summary.statistics else {}
        expected = sum(counts.get(channel.id, 0) for channel in channels)
        return 0 < expected == sum(map(len, self.places.values()))

    def _salvage(self) -> None:
        schemas: dict[int, Schema] = {}
        topics: dict[int, str] = {}
        for offset, records in self._walk():
            for record in records:
                if isinstance(record, Schema):
                    schemas[record.id] = record
                elif isinstance(record, Channel) and self._wants_channel(record, schemas):
                    topics[record.id] = record.topic
            for channel, messages in _by_channel(records).items():
                if channel in topics:
                    self._add(topics[channel], offset, channel, len(messages))

    def _walk(self) -> Iterator[tuple[int, list[Any]]]:
        """The offset and the contents of each record. One that is damaged inside is passed over."""
        with self.file.open("rb") as stream:
            read_magic(ReadDataStream(BytesIO(magic := stream.read(MAGIC_SIZE))))
            checksum = zlib.crc32(magic)
            while True:
                offset, (opcode, body) = stream.tell(), _record(stream)
                if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                    self.whole &= opcode == Opcode.FOOTER or int.from_bytes(body[:4], "little") in (
                        0,
                        checksum,
                    )
                    return
                checksum = zlib.crc32(body, zlib.crc32(_PREFIX.pack(opcode, len(body)), checksum))
                try:
                    yield offset, _contents(opcode, body)
                except DAMAGE:
                    self.whole = False

    def _wants_channel(self, channel: Channel, schemas: dict[int, Schema]) -> bool:
        wanted = channel.schema_id in schemas and self._wants(channel.topic, schemas[channel.schema_id].name)
        self.ros1 |= wanted and channel.message_encoding == "ros1"
        return wanted


def _check_summary(stream: BinaryIO) -> None:
    """The mcap library does not check this checksum. 0 means that there is none."""
    footer = stream.seek(-_FOOTER.size - MAGIC_SIZE, SEEK_END)
    opcode, _, start, _, checksum = _FOOTER.unpack(stream.read(_FOOTER.size))
    if opcode != Opcode.FOOTER or start > footer:
        raise EOFError
    stream.seek(start or footer)
    if checksum and checksum != zlib.crc32(exactly(stream, footer + _FOOTER.size - 4 - stream.tell())):
        raise ValueError("the summary is damaged")
    stream.seek(0)


def _record(stream: BinaryIO) -> tuple[int, bytes]:
    opcode, length = _PREFIX.unpack(stream.read(_PREFIX.size))
    if not opcode:
        raise ValueError("a record starts with zeros")
    return opcode, exactly(stream, length)


def _contents(opcode: int, body: bytes) -> list[Any]:
    """The schemas, channels and messages in a record."""
    stream = ReadDataStream(BytesIO(body))
    if opcode == Opcode.MESSAGE:
        return [Message.read(stream, len(body))]
    if opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
        return [(Schema if opcode == Opcode.SCHEMA else Channel).read(stream)]
    if opcode != Opcode.CHUNK:
        return []
    chunk = Chunk.read(stream)
    check_length(chunk.uncompressed_size)
    try:
        return breakup_chunk(
            replace(chunk, data=unpacked(chunk.data, chunk.compression), compression=""), True
        )
    except CRCValidationError:
        raise InputError("its checksum is wrong, so it is damaged") from None


def _by_channel(records: list[Any]) -> dict[int, list[bytes]]:
    messages = defaultdict(list)
    for record in records:
        if isinstance(record, Message):
            messages[record.channel_id].append(record.data)
    return messages
