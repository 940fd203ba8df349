"""Arrays as messages, and the publishers that carry them."""

import array
import copy
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from ause_ros.core.cloud import Cloud, message_layout

SHORT_HISTORY = QoSProfile(depth=5)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Output:
    """A publisher whose messages are built only while someone subscribes."""

    def __init__(self, node: Node, kind: type, topic: str, qos: QoSProfile = SHORT_HISTORY) -> None:
        own = copy.copy(qos)  # rclpy writes overrides into it
        options = QoSOverridingOptions.with_default_policies()
        self.publisher: Any = node.create_publisher(kind, topic, own, qos_overriding_options=options)

    @property
    def subscribers(self) -> int:
        return int(self.publisher.get_subscription_count())

    def offer(self, build: Callable[[], Any]) -> None:
        if self.subscribers:
            self.publisher.publish(build())


def header(stamp: int, frame: str) -> Header:
    sec, nanosec = divmod(stamp, 10**9)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame)


def cloud_message(cloud: Cloud) -> PointCloud2:
    records, data = cloud.records(), array.array("B")
    data.frombytes(records.view(np.uint8).data)
    layout = message_layout(records, cloud.height, PointField)
    message = PointCloud2(header=header(cloud.stamp, cloud.frame), **layout)
    message.data = data
    return message


def image_message(rgb: np.ndarray, stamped: Header) -> Image:
    message: Image = bridge().cv2_to_imgmsg(rgb, "rgb8")
    message.header = stamped
    return message


@cache
def bridge() -> Any:
    from cv_bridge import CvBridge  # OpenCV is large, and only images need it

    return CvBridge()


def status(name: str, level: bytes, message: str, values: Mapping[str, Any]) -> DiagnosticStatus:
    """None is written as nan, which PlotJuggler and `float` both read."""

    def text(value: Any) -> str:
        return "nan" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)

    pairs = [KeyValue(key=key, value=text(value)) for key, value in values.items()]
    return DiagnosticStatus(name=name, level=level, message=message, values=pairs)
