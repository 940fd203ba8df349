"""rclpy messages, and the publishers that send them."""

import array
import copy
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from ause_ros.core.cloud import Cloud, message_layout
from ause_ros.display.messages import Messages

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
        """Publish `build()` if someone subscribes."""
        if self.subscribers:
            self.publisher.publish(build())


@cache
def _message_class(kind: str) -> Any:
    package, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


_MESSAGES = Messages(lambda kind, **fields: _message_class(kind)(**fields))
header, marker_array, diagnostic_array = _MESSAGES.header, _MESSAGES.marker_array, _MESSAGES.diagnostic_array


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
    """cv_bridge. It is imported late, since OpenCV is large and only images need it."""
    from cv_bridge import CvBridge

    return CvBridge()
