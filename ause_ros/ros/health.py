"""A node's entry on /diagnostics, and a log that repeats itself only now and then."""

import time
from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from ause_ros.ros.messages import header, status

LINGER = 3.0  # s that a passing fault stays on show
LOG_EVERY = 10.0  # s, for each kind of fault


class Health:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._warnings: dict[str, tuple[str, float]] = {}
        self._logged: dict[str, float] = {}
        self._totals: dict[str, tuple[int, float]] = {}

    def warn(self, kind: str, message: str, linger: float = LINGER) -> None:
        """From any thread. An empty message is no warning."""
        now = time.monotonic()
        if message:
            self._warnings[kind] = message, now + linger
            if now - self._logged.get(kind, -LOG_EVERY) >= LOG_EVERY:
                self._logged[kind] = now
                self._node.get_logger().warning(message)

    def warnings(self) -> dict[str, str]:
        now = time.monotonic()
        return {kind: message for kind, (message, until) in self._warnings.copy().items() if now < until}

    def rate(self, name: str, total: int) -> float:
        """How fast `total` has grown since the last call, a second."""
        now = time.monotonic()
        before, then = self._totals.get(name, (total, now - 1))
        self._totals[name] = total, now
        return max(total - before, 0) / (now - then)

    def publish(self, values: Mapping[str, Any]) -> None:
        warnings = self.warnings()
        level = DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        details = {**values, **{f"warning.{kind}": message for kind, message in warnings.items()}}
        entry = status(
            self._node.get_fully_qualified_name().lstrip("/"),
            level,
            " | ".join(warnings.values()) or "ok",
            details,
        )
        stamped = header(self._node.get_clock().now().nanoseconds, "")
        self._publisher.publish(DiagnosticArray(header=stamped, status=[entry]))
