"""Bags of ROS 1 and ROS 2 as clouds by topic, and scans written as a bag. Neither needs ROS."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from rosbags import rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from ause_ros.core.cloud import Cloud, message_layout
from ause_ros.core.errors import InputError
from ause_ros.core.files import read_yaml
from ause_ros.core.scan import Scan
from ause_ros.sources.bag_storage import CLOUD_TYPES, DAMAGE, bag_files, open_storage

CLOUD = CLOUD_TYPES[0]
_ZSTD = b"\x28\xb5\x2f\xfd"
_types = cache(get_typestore)  # PointCloud2 never changed, so a bag's own definitions are not needed


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, files = path, bag_files(path)
        self._scratch = tempfile.TemporaryDirectory(prefix="ause-")
        self._parts = [open_storage(file, Path(self._scratch.name)) for file in files]
        self.counts = +sum((part.counts for part in self._parts), Counter())
        self.warnings = [
            f"{file} is cut short or damaged: {part.counts.total()} clouds could be read from it"
            for file, part in zip(files, self._parts, strict=True)
            if not part.whole
        ]
        self.warnings += [f"{file} is listed in the bag, but missing" for file in _missing(path)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Bag, (self.path,)

    def clouds(self, topic: str, start: int = 0) -> Iterator[Cloud | InputError]:
        """One item for each of the topic's messages from `start` on: its cloud, or why there is none."""
        for part in self._parts:
            left, first = part.counts[topic] - start, start
            start = max(-left, 0)
            try:
                for data in part.messages(topic, first) if left > 0 else ():
                    left -= 1
                    yield _decoded(data, part.ros1)
            except DAMAGE as error:
                yield from [InputError(f"{part.file} is damaged from here on: {error}")] * left


def _missing(folder: Path) -> list[Path]:
    try:
        listed = read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"]["relative_file_paths"]
    except (InputError, KeyError, TypeError):  # a single file, or a recorder that was killed
        return []
    return [file for name in listed if not (file := folder / Path(name).name).exists()]


def _decoded(data: bytes, ros1: bool) -> Cloud | InputError:
    try:
        if ros1:
            return Cloud.from_message(_types(Stores.ROS1_NOETIC).deserialize_ros1(data, CLOUD))
        data = zstandard.decompress(data) if data.startswith(_ZSTD) else data
        return Cloud.from_message(_types(Stores.ROS2_HUMBLE).deserialize_cdr(data, CLOUD))
    except InputError as error:
        return error
    except (*DAMAGE, AssertionError, IndexError, SerdeError) as error:
        return InputError(f"the message is corrupt: {error!r}")


def serialised(cloud: Cloud) -> memoryview:
    """As a ROS 2 message."""
    store = _types(Stores.ROS2_HUMBLE)
    types, records = store.types, cloud.records()
    stamp = types["builtin_interfaces/msg/Time"](*divmod(cloud.stamp, 10**9))
    message = types[CLOUD](
        header=types["std_msgs/msg/Header"](stamp, cloud.frame),
        data=records.view(np.uint8),
        **message_layout(records, cloud.height, types["sensor_msgs/msg/PointField"]),
    )
    return store.serialize_cdr(message, CLOUD)


def write_bag(scans: Iterable[Scan], path: Path) -> None:
    """`/points` and `/labels`, in sqlite3 and metadata version 8, which Humble and later all read."""
    if path.exists():
        raise InputError(f"{path} exists, and is never overwritten: choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        with rosbag2.Writer(draft, version=8) as writer:
            store = _types(Stores.ROS2_JAZZY)
            topics = [writer.add_connection(name, CLOUD, typestore=store) for name in ("/labels", "/points")]
            for scan in scans:
                for topic, cloud in zip(topics, (scan.labels, scan.points), strict=True):
                    if cloud is not None:
                        writer.write(topic, cloud.stamp, serialised(cloud))
        draft.rename(path)
