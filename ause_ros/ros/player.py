"""Publishing a source's scans as `points` and `labels`."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ause_ros.core.cloud import nanoseconds
from ause_ros.core.scan import Fault, Scan
from ause_ros.ros.messages import Output, cloud_message
from ause_ros.ros.network import DISCOVERY
from ause_ros.ros.process import executor_of

RESEND = 5.0  # s before an unanswered scan is sent again; it doubles each time


class Player(Node):
    def __init__(self, stopped: Callable[[], bool], tolerance: float = 0.0) -> None:
        super().__init__("player")
        self._stopped, self._executor, self._tolerance = stopped, executor_of(self), tolerance * 1e9
        self._points, self._labels = (
            Output(self, PointCloud2, "points"),
            Output(self, PointCloud2, "labels"),
        )
        self._scored: list[int] = []
        self._health: dict[str, dict[str, str]] = {"segmenter": {}, "monitor": {}}

    def play(self, scans: Iterable[Scan | Fault], rate: float, lockstep: bool) -> Iterator[Scan | Fault]:
        """Yields each scan once it is sent. In `lockstep`, that is once the monitor has dealt with it."""
        if lockstep:
            self.create_subscription(
                Header, "monitor/scored", lambda m: self._scored.append(nanoseconds(m.stamp)), 10
            )
            self.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 10)
            self._wait(self._nodes_are_ready)
        if not self._wait(lambda: self._points.subscribers, DISCOVERY):
            self.get_logger().info("waiting for a subscriber to points")
            self._wait(lambda: self._points.subscribers)
        self._wait(lambda: self._labels.subscribers, DISCOVERY)
        self._wait(lambda: False, 0.3)  # for the subscribers to see the match too
        due = time.monotonic()
        for scan in scans:
            self._wait(lambda: False, due - time.monotonic())
            if self._stopped():
                return
            due = max(due + 1 / rate, time.monotonic())
            if isinstance(scan, Scan) and lockstep and scan.labels is not None:
                scan = self._deliver(scan)
            elif isinstance(scan, Scan):
                self._publish(scan)
            if not self._stopped():
                yield scan
        self._wait(lambda: False, 0 if lockstep else 0.5)  # for DDS to deliver the last one

    def _publish(self, scan: Scan) -> None:
        if (labels := scan.labels) is not None:
            self._labels.offer(lambda: cloud_message(labels))
        self._points.offer(lambda: cloud_message(scan.points))

    def _deliver(self, scan: Scan) -> Scan | Fault:
        refusals, self._scored = self._refusals(), []

        def scored() -> bool:
            return any(abs(stamp - scan.points.stamp) <= self._tolerance for stamp in self._scored)

        for attempt in count():  # the monitor never counts a scan twice
            self._publish(scan)
            if (
                self._wait(lambda: scored() or self._refusals() > refusals, RESEND * 2**attempt)
                or self._stopped()
            ):
                break
        reasons = [
            text for node in self._health.values() for text in node.values() if text.startswith("skipped a")
        ]
        return scan if scored() else Fault(scan.name, "; ".join(reasons))

    def _nodes_are_ready(self) -> bool:
        """They must also have found each other, or the first scan's predictions would go nowhere."""
        segmenter, monitor = self._health["segmenter"], self._health["monitor"]
        return segmenter.get("state") == "active" and segmenter["subscribers"] != "0" and bool(monitor)

    def _refusals(self) -> int:
        keys = "failed", "malformed_labels", "malformed_predictions"
        return sum(int(node.get(key, 0)) for node in self._health.values() for key in keys)

    def _on_health(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if (name := status.name.rpartition("/")[2]) in self._health:
                self._health[name] = {pair.key: pair.value for pair in status.values}

    def _wait(self, done: Callable[[], object], seconds: float = math.inf) -> bool:
        end = time.monotonic() + seconds
        while not done() and not self._stopped() and (left := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left, 0.05))
        return bool(done())
