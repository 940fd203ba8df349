"""ROS messages without ROS: building them, and turning them into bytes and back."""

import struct
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ause_ros.core.cloud import Cloud, message_layout
from ause_ros.core.errors import InputError
from ause_ros.core.pose import quaternion
from ause_ros.core.transforms import Transform

CLOUD, TF, ODOMETRY = "sensor_msgs/msg/PointCloud2", "tf2_msgs/msg/TFMessage", "nav_msgs/msg/Odometry"
STORE = get_typestore(Stores.ROS2_JAZZY)  # these three never changed, so a bag's definitions are not needed
TYPES: dict[str, Any] = STORE.types  # message classes by name


def header_message(stamp: int, frame: str) -> Any:
    return TYPES["std_msgs/msg/Header"](TYPES["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), frame)


def cloud_message(cloud: Cloud) -> Any:
    """A PointCloud2."""
    records = cloud.records()
    layout = message_layout(records, cloud.height, TYPES["sensor_msgs/msg/PointField"])
    return TYPES[CLOUD](header_message(cloud.stamp, cloud.frame), data=records.view(np.uint8), **layout)


def tf_message(transforms: Iterable[Transform]) -> Any:
    """A TFMessage. Static transforms get the stamp 0."""

    def geometry(name: str, *values: Any) -> Any:
        return TYPES[f"geometry_msgs/msg/{name}"](*values)

    items = []
    for parent, child, matrix, stamp in transforms:
        shift, turn = (
            geometry("Vector3", *matrix[:3, 3].tolist()),
            geometry("Quaternion", *quaternion(matrix)),
        )
        motion = geometry("Transform", shift, turn)
        items.append(geometry("TransformStamped", header_message(stamp or 0, parent), child, motion))
    return TYPES[TF](items)


def serialised(message: Any) -> bytes:
    """As ROS 2 sends it."""
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def deserialised(data: bytes, type_name: str, ros1: bool) -> Any:
    """Spare bytes after the message are ignored, as rclpy does. rosbags' own call refuses them."""
    try:
        if ros1:
            store = _ros1_store()
            definition = store.get_msgdef(type_name)
            return definition.deserialize_ros1(data, 0, definition.cls, store)[0]
        if data[:2] not in (b"\0\0", b"\0\1"):
            raise ValueError("it is not plain CDR")
        definition = STORE.get_msgdef(type_name)
        decode = definition.deserialize_cdr_le if data[1] else definition.deserialize_cdr_be
        return decode(memoryview(data)[4:], 0, definition.cls, STORE)[0]
    except (SerdeError, struct.error, AssertionError, IndexError, OverflowError, ValueError) as error:
        raise InputError(f"the message is corrupt: {error}") from error


def header_stamp(data: bytes, ros1: bool) -> int | None:
    """The stamp of a serialised message that starts with a header, without decoding the rest."""
    if len(data) < 12 or not (ros1 or data[:2] in (b"\0\0", b"\0\1")):
        return None
    seconds, nanoseconds = struct.unpack_from("<iI" if ros1 or data[1] else ">iI", data, 4)
    return int(seconds * 10**9 + nanoseconds)


@cache
def _ros1_store() -> Any:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store
