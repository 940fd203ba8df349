"""MCAP files, with ROS 2 or ROS 1 encoding."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any, BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import MAGIC_SIZE, CRCValidationError, breakup_chunk, read_magic

from ause_ros.core.errors import InputError
from ause_ros.sources.storage.base import DAMAGE, ChunkedStorage, check_length, exactly, unpacked

_PREFIX = struct.Struct("<BQ")  # of every record: its opcode and length
_MESSAGE_INDEX = struct.Struct("<BQHI")  # the prefix, the channel, and the bytes of its entries
_ENTRY = 16  # bytes for each message in a message index


class Mcap(ChunkedStorage):
    """A message or a definition outside any chunk counts as a chunk of its own."""

    def chunk(self, offset: int) -> dict[int, list[bytes]]:
        with self.file.open("rb") as stream:
            stream.seek(offset)
            return _by_channel(_contents(*_record(stream)))

    def _index(self) -> None:
        with self.file.open("rb") as stream:
            summary = SeekingReader(stream).get_summary()
            chunks = summary.chunk_indexes if summary and summary.channels else []
            if not summary or not chunks or not all(chunk.message_index_offsets for chunk in chunks):
                return self._salvage()  # written without a full index, which is valid
            channels = [c for c in summary.channels.values() if self._wants_channel(c, summary.schemas)]
            for chunk in sorted(chunks, key=lambda chunk: chunk.chunk_start_offset):
                for channel in (c for c in channels if c.id in chunk.message_index_offsets):
                    stream.seek(chunk.message_index_offsets[channel.id])
                    opcode, length, number, size = _MESSAGE_INDEX.unpack(stream.read(_MESSAGE_INDEX.size))
                    if (opcode, number) != (Opcode.MESSAGE_INDEX, channel.id) or size > length:
                        raise ValueError("damaged index")
                    self._add(channel.topic, chunk.chunk_start_offset, channel.id, size // _ENTRY)
        return None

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
            read_magic(ReadDataStream(BytesIO(stream.read(MAGIC_SIZE))))
            while True:
                offset, (opcode, body) = stream.tell(), _record(stream)
                if opcode == Opcode.FOOTER:
                    return
                try:
                    yield offset, _contents(opcode, body)
                except DAMAGE:
                    self.whole = False

    def _wants_channel(self, channel: Channel, schemas: dict[int, Schema]) -> bool:
        wanted = channel.schema_id in schemas and self._wants(channel.topic, schemas[channel.schema_id].name)
        self.ros1 |= wanted and channel.message_encoding == "ros1"
        return wanted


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
