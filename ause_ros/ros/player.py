"""Publishing a source's scans as `points` and `labels`, with their transforms."""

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
from ause_ros.ros.transforms import TransformPublisher

RESEND = 5.0  # s before an unanswered scan is sent again; it doubles each time
MATCH = 0.3  # s for subscribers to see a new publisher
STATIC_DELIVERY = 5.0  # s at most for subscribers to acknowledge the static transforms


class Player(Node):
    """`labels` is advertised only if the source is `labelled`. Playing ends early once `stopped()`."""

    def __init__(self, stopped: Callable[[], bool], labelled: bool, with_poses: bool) -> None:
        super().__init__("player")
        self._stopped, self._spinner = stopped, executor_of(self)
        self._points = Output(self, PointCloud2, "points")
        self._labels = Output(self, PointCloud2, "labels") if labelled else None
        self._transforms = TransformPublisher(self, moving=with_poses)
        self._scored: set[int] = set()
        self._health: dict[str, dict[str, str]] = {"segmenter": {}, "monitor": {}}

    def play(self, scans: Iterable[Scan | Fault], rate: float, lockstep: bool) -> Iterator[Scan | Fault]:
        """Yields each scan once it is sent. In `lockstep`, that is once the monitor has dealt with it."""
        if lockstep:
            self.create_subscription(Header, "monitor/scored", self._on_scored, 10)
            self.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 10)
            self._wait(self._nodes_are_ready)
        self._wait_for_subscribers()
        due = time.monotonic()
        for scan in scans:
            self._pause(due - time.monotonic())
            if self._stopped():
                return
            due = max(due + 1 / rate, time.monotonic())
            if isinstance(scan, Scan) and lockstep and scan.labels is not None:
                scan = self._deliver(scan)
            elif isinstance(scan, Scan):
                self._publish(scan)
            if not self._stopped():
                yield scan
        self._pause(0 if lockstep else 0.5)  # for DDS to deliver the last one

    def _wait_for_subscribers(self) -> None:
        if not self._wait(lambda: self._points.subscribers, DISCOVERY):
            self.get_logger().info("waiting for a subscriber to points")
            self._wait(lambda: self._points.subscribers)
        if labels := self._labels:
            self._wait(lambda: labels.subscribers, DISCOVERY)
        self._pause(MATCH)

    def _publish(self, scan: Scan) -> None:
        transforms = scan.transforms.snapshot(scan.points.stamp)
        if self._transforms.prepare(transforms):
            self._pause(MATCH)
            self._wait(self._transforms.delivered, STATIC_DELIVERY)
        self._transforms.publish(transforms)
        if self._labels and (labels := scan.labels) is not None:
            self._labels.offer(lambda: cloud_message(labels))
        self._points.offer(lambda: cloud_message(scan.points))

    def _deliver(self, scan: Scan) -> Scan | Fault:
        """Send a scan until the monitor has dealt with it, or a node has refused it."""
        refused_before = self._refusals()
        self._scored.clear()

        def answered() -> bool:
            return scan.points.stamp in self._scored or self._refusals() != refused_before

        for attempt in count():  # the monitor never counts a scan twice
            self._publish(scan)
            if self._wait(answered, RESEND * 2**attempt) or self._stopped():
                break
        if scan.points.stamp in self._scored or self._refusals()["segmenter"] == refused_before["segmenter"]:
            return scan  # the monitor has counted it, in one way or another
        return Fault(scan.name, self._health["segmenter"]["last_error"])

    def _nodes_are_ready(self) -> bool:
        """They must also have found each other, or the first scan's predictions would be lost."""
        segmenter, monitor = self._health["segmenter"], self._health["monitor"]
        return segmenter.get("state") == "active" and segmenter["subscribers"] != "0" and bool(monitor)

    def _refusals(self) -> dict[str, int]:
        """The clouds that each node has refused so far."""
        return {node: int(values.get("failed", 0)) for node, values in self._health.items()}

    def _on_scored(self, message: Header) -> None:
        self._scored.add(nanoseconds(message.stamp))

    def _on_health(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if (name := status.name.rpartition("/")[2]) in self._health:
                self._health[name] = {pair.key: pair.value for pair in status.values}

    def _pause(self, seconds: float) -> None:
        self._wait(lambda: False, seconds)

    def _wait(self, done: Callable[[], object], seconds: float = math.inf) -> bool:
        end = time.monotonic() + seconds
        while not done() and not self._stopped() and (left := end - time.monotonic()) > 0:
            self._spinner.spin_once(timeout_sec=min(left, 0.05))
        return bool(done())
