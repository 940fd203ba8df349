"""A node's entry on /diagnostics, and throttled logging of its warnings."""

import time
from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from ause_ros.display.statuses import health_status
from ause_ros.ros.messages import diagnostic_array

LINGER = 3.0  # s for which a warning stays in the diagnostics
LOG_EVERY = 10.0  # s between log lines of one kind of warning


class Health:
    """Collects a node's warnings by kind, and publishes them with its counts."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._warnings: dict[str, tuple[str, float]] = {}
        self._logged: dict[str, float] = {}
        self._totals: dict[str, tuple[int, float]] = {}

    def warn(self, kind: str, message: str, linger: float = LINGER) -> None:
        """Show a warning for `linger` seconds. An empty message is ignored. Any thread may call this."""
        now = time.monotonic()
        if message:
            self._warnings[kind] = message, now + linger
            if now - self._logged.get(kind, -LOG_EVERY) >= LOG_EVERY:
                self._logged[kind] = now
                self._node.get_logger().warning(message)

    def warnings(self) -> dict[str, str]:
        """Those that are current, by kind."""
        now = time.monotonic()
        return {kind: message for kind, (message, until) in self._warnings.copy().items() if now < until}

    def rate(self, name: str, total: int) -> float:
        """The growth of `total` per second, since the last call with this `name`."""
        now = time.monotonic()
        before, then = self._totals.get(name, (total, now - 1))
        self._totals[name] = total, now
        return max(total - before, 0) / (now - then)

    def publish(self, values: Mapping[str, Any]) -> None:
        status = health_status(self._node.get_fully_qualified_name().lstrip("/"), values, self.warnings())
        self._publisher.publish(diagnostic_array([status], self._node.get_clock().now().nanoseconds))
