"""A cloud subscription that follows its publishers' reliability, and can say why nothing arrives."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import PointCloud2

CLOUD = "sensor_msgs/msg/PointCloud2"
SILENCE = 2.0  # s without a cloud before a warning


def every(node: Node, seconds: float, callback: Callable[[], None]) -> None:
    """A timer that keeps running while a bag's clock is paused."""
    node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class CloudInput:
    """Reliable, since large clouds get lost otherwise, unless a publisher offers only best effort."""

    def __init__(self, node: Node, name: str, callback: Callable[[PointCloud2], None], depth: int) -> None:
        self._node, self._name, self._callback, self._depth = node, name, callback, depth
        self.topic, self.received = node.resolve_topic_name(name), 0
        self.heard = time.monotonic()  # when the last cloud arrived
        # rclpy pins a policy once it is declared, so reliability is declared only if the user set it.
        self._pinned = node.has_parameter(f"qos_overrides.{self.topic}.subscription.reliability")
        self._subscription: Any = None
        self._subscribe(ReliabilityPolicy.RELIABLE)
        every(node, 0.2, self._match)

    def publishers(self) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(self.topic))

    def warning(self) -> str:
        """Why no clouds arrive, and what to do about it. Empty while they do arrive."""
        if (silence := time.monotonic() - self.heard) < SILENCE:
            return ""
        kinds = {publisher.topic_type for publisher in self.publishers()}
        if not kinds:
            others = [t for t, types in self._node.get_topic_names_and_types() if CLOUD in types]
            own = self._node.get_fully_qualified_name() + "/"
            clouds = [t for t in others if not t.startswith(own) and self._node.count_publishers(t)]
            hint = f" to one of {', '.join(clouds)}" if clouds else ""
            return f"no input: nobody publishes {self.topic}. Start the source, or remap `{self._name}`{hint}"
        if CLOUD not in kinds:
            return f"wrong message type: {self.topic} carries {', '.join(kinds)}. Give it {CLOUD}"
        return (
            f"{self.topic} has a publisher, but no cloud has arrived for {silence:.0f} s. If it is not "
            "paused, give it the large-cloud DDS profile, and check any QoS overrides"
        )

    def _match(self) -> None:
        offered = {p.qos_profile.reliability for p in self.publishers() if p.topic_type == CLOUD}
        lossy = ReliabilityPolicy.BEST_EFFORT in offered
        wanted = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
        if offered and not self._pinned and wanted != self._reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(wanted)

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        self._reliability = reliability
        kinds = [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY]
        options = QoSOverridingOptions(kinds + [QoSPolicyKind.RELIABILITY] * self._pinned)
        qos = QoSProfile(depth=self._depth, reliability=reliability)
        self._subscription = self._node.create_subscription(
            PointCloud2, self._name, self._receive, qos, qos_overriding_options=options
        )

    def _receive(self, message: PointCloud2) -> None:
        self.heard, self.received = time.monotonic(), self.received + 1
        self._callback(message)
