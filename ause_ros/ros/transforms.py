"""TF between topics and a `TransformTree`. It needs tf2_msgs alone, and not tf2_ros.

Where tf2_msgs is missing, as on the ROS wheels, the player and the nodes exchange single
TransformStamped messages on topics of their own, so that the demo still has poses and mounts.
"""

from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from ause_ros.core.pose import quaternion
from ause_ros.core.transforms import Transform, TransformTree
from ause_ros.ros.messages import header

HAS_TF = find_spec("tf2_msgs") is not None
if HAS_TF:
    from tf2_msgs.msg import TFMessage

    MESSAGE, MOVING, STATIC = TFMessage, "/tf", "/tf_static"
else:
    MESSAGE, MOVING, STATIC = TransformStamped, "/ause/tf", "/ause/tf_static"
_MOVING_QOS = QoSProfile(depth=100)
_STATIC_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class TransformListener:
    """Keeps `tree` up to date with the static transforms, and with the moving ones if `moving`."""

    def __init__(self, node: Node, tree: TransformTree, moving: bool) -> None:
        self.tree, self._node = tree, node
        self._placed_by_tf: set[str] = set()
        node.create_subscription(MESSAGE, STATIC, partial(self._on_transforms, static=True), _STATIC_QOS)
        if moving:
            node.create_subscription(MESSAGE, MOVING, partial(self._on_transforms, static=False), _MOVING_QOS)

    def follow_odometry(self, topic: str) -> None:
        """Take the vehicle's pose from `topic`, unless TF gives it."""
        any_publisher = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._node.create_subscription(Odometry, topic, self._on_odometry, any_publisher)

    def _on_transforms(self, message: Any, *, static: bool) -> None:
        batch = message if HAS_TF else SimpleNamespace(transforms=[message])
        self.tree.add_tf(batch, static)
        self._placed_by_tf.update(transform.child_frame_id for transform in batch.transforms)

    def _on_odometry(self, message: Odometry) -> None:
        if (message.child_frame_id or "base_link") not in self._placed_by_tf:
            self.tree.add_odometry(message)


class TransformPublisher:
    """Publishes a source's static transforms, and its `moving` ones. A topic is advertised on first use."""

    def __init__(self, node: Node, moving: bool) -> None:
        self._node, self._moving = node, moving
        self._publishers: dict[str, Any] = {}
        self._static: list[TransformStamped] = []

    def prepare(self, transforms: list[Transform]) -> bool:
        """Advertise, and publish the static transforms. Returns whether any of this was new."""
        advertised = len(self._publishers)
        moving = self._moving and any(stamp is not None for *_, stamp in transforms)
        if moving and MOVING not in self._publishers:
            self._publishers[MOVING] = self._node.create_publisher(MESSAGE, MOVING, _MOVING_QOS)
        static = [_transform(*each) for each in transforms if each[3] is None]
        if changed := bool(static) and static != self._static:
            if STATIC not in self._publishers:
                self._publishers[STATIC] = self._node.create_publisher(MESSAGE, STATIC, _STATIC_QOS)
            self._static = static
            self._send(STATIC, static)
        return changed or len(self._publishers) > advertised

    def delivered(self) -> bool:
        """Whether every subscriber has the static transforms. DDS can take seconds over that."""
        return STATIC not in self._publishers or self._publishers[STATIC].wait_for_all_acked(Duration())

    def publish(self, transforms: Iterable[Transform]) -> None:
        """The moving transforms, after `prepare`."""
        moving = [_transform(*each) for each in transforms if each[3] is not None]
        if moving and self._moving:
            self._send(MOVING, moving)

    def _send(self, topic: str, transforms: list[TransformStamped]) -> None:
        for message in [MESSAGE(transforms=transforms)] if HAS_TF else transforms:
            self._publishers[topic].publish(message)


def _transform(parent: str, child: str, matrix: np.ndarray, stamp: int | None) -> TransformStamped:
    message = TransformStamped(header=header(stamp or 0, parent), child_frame_id=child)
    shift, turn = message.transform.translation, message.transform.rotation
    shift.x, shift.y, shift.z = map(float, matrix[:3, 3])
    turn.x, turn.y, turn.z, turn.w = map(float, quaternion(matrix))
    return message
