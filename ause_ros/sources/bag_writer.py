"""Writing bags that ROS 2, Foxglove and Rerun open. It needs no ROS."""

import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mcap.writer import Writer as McapWriter
from rosbags import rosbag2
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2.metadata import dump_qos_v8

from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.core.scan import Scan
from ause_ros.core.stamps import EPOCH, PERIOD
from ause_ros.core.transforms import Transform
from ause_ros.sources.messages import STORE, cloud_message, serialised, tf_message

MAX_SILENCE = 10**10  # ns between two log times
_FOREVER = QosTime(9223372036, 854775807)  # rmw's "infinite"


class LogClock:
    """Log times for a stream of stamps. `ros2 bag play` waits out gaps, and sorts by log time.

    So they follow the stamps, except where those stand still, jump back or leave a long gap.
    """

    def __init__(self) -> None:
        self._stamp, self._time = 0, 0

    def __call__(self, stamp: int) -> int:
        step = stamp - self._stamp
        if self._time:
            self._time += step if 0 < step <= MAX_SILENCE else PERIOD
        else:
            self._time = stamp if stamp > 0 else EPOCH
        self._stamp = stamp
        return self._time


class BagWriter:
    """A context manager. A path that ends in .mcap becomes one file, and any other a sqlite3 folder.

    The bag appears only once it is complete. A file that is there already is replaced.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._stack = path, ExitStack()
        self._channels: dict[str, Any] = {}
        self._static: dict[str, Transform] = {}  # by child frame

    def __enter__(self) -> "BagWriter":
        self._writer: Any = self._stack.enter_context((_mcap if is_mcap(self._path) else _sqlite)(self._path))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def write(self, topic: str, message: Any, log_time: int, latched: bool = False) -> None:
        """`message` is one of `messages.TYPES`. A `latched` topic also reaches late subscribers."""
        if topic not in self._channels:
            self._channels[topic] = self._channel(topic, message.__msgtype__, _qos(latched))
        channel, data = self._channels[topic], serialised(message)
        if isinstance(self._writer, McapWriter):
            self._writer.add_message(channel, log_time, data, log_time)
        else:
            self._writer.write(channel, log_time, data)

    def write_transforms(self, transforms: list[Transform], log_time: int) -> None:
        """A `TransformTree.snapshot`, on /tf and, whenever its static part changes, on /tf_static."""
        static = {
            child: (parent, child, matrix, at) for parent, child, matrix, at in transforms if at is None
        }
        if any(not _same(item, self._static.get(child)) for child, item in static.items()):
            self._static.update(static)
            self.write("/tf_static", tf_message(self._static.values()), log_time, latched=True)
        if moving := [item for item in transforms if item[1] not in static]:
            self.write("/tf", tf_message(moving), log_time)

    def _channel(self, topic: str, type_name: str, qos: list[Qos]) -> Any:
        if not isinstance(self._writer, McapWriter):
            return self._writer.add_connection(topic, type_name, typestore=STORE, offered_qos_profiles=qos)
        definition, _ = STORE.generate_msgdef(type_name, ros_version=2)
        schema = self._writer.register_schema(type_name, "ros2msg", definition.encode())
        return self._writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": dump_qos_v8(qos)})


def is_mcap(path: Path) -> bool:
    return path.suffix.lower() == ".mcap"


def write_bag(scans: Iterable[Scan], path: Path) -> None:
    """A new bag with /points, /labels, and the transforms at each scan's stamp."""
    if path.exists():
        raise InputError(f"{path} exists, and is never overwritten: choose another name")
    clock = LogClock()
    with BagWriter(path) as bag:
        for scan in scans:
            time = clock(scan.points.stamp)
            bag.write_transforms(scan.transforms.snapshot(scan.points.stamp), time)
            if scan.labels is not None:
                bag.write("/labels", cloud_message(scan.labels), time)
            bag.write("/points", cloud_message(scan.points), time)


@contextmanager
def _mcap(path: Path) -> Iterator[McapWriter]:
    with replacing(path) as draft, draft.open("wb") as file:
        writer = McapWriter(file)
        writer.start(profile="ros2", library="ause_ros")
        yield writer
        writer.finish()


@contextmanager
def _sqlite(path: Path) -> Iterator[rosbag2.Writer]:
    """With metadata version 8, which Humble and all later distributions read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        try:
            with rosbag2.Writer(draft, version=8) as writer:
                yield writer
        except sqlite3.Error as error:  # such as a full disk
            raise OSError(f"cannot write {path}: {error}") from error
        draft.rename(path)


def _qos(latched: bool) -> list[Qos]:
    """Empty: the player's default, which is reliable and volatile."""
    kept = QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL
    return [Qos(*kept, _FOREVER, _FOREVER, QosLiveliness.AUTOMATIC, _FOREVER, False)] if latched else []


def _same(new: Transform, old: Transform | None) -> bool:
    return old is not None and new[0] == old[0] and bool((new[2] == old[2]).all())
