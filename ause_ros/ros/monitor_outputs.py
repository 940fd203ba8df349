"""The monitor's topics."""

import time

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ause_ros.display.boxes import drive_drawing
from ause_ros.display.monitor import MonitorDisplay
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.findings.audit import Audit
from ause_ros.ros.health import Health
from ause_ros.ros.messages import LATCHED, Output, diagnostic_array, header, image_message, marker_array
from ause_ros.ros.worker import Worker

REST = 10  # times the duration of a ranking, before the next; so ranking takes under a tenth of a core


class MonitorOutputs:
    def __init__(self, node: Node, live: LiveEvaluation, health: Health) -> None:
        self.display = MonitorDisplay(live)
        self._node, self._live, self._health = node, live, health
        self._ause = Output(node, DiagnosticArray, "~/ause", LATCHED)
        self._errors = Output(node, MarkerArray, "~/confident_errors")
        self._drive = Output(node, MarkerArray, "~/drive_findings")
        self._scoreboard = Output(node, MarkerArray, "~/scoreboard")
        self._curves = Output(node, Image, "~/curves")
        self._scored = Output(node, Header, "~/scored")
        # Ranking the findings of a long drive takes up to a second, which must not hold up the scoring.
        self._ranker: Worker[tuple[Audit, str, int]] = Worker(lambda: None, self._rank, queue=1)
        self._next_ranking, self._viewers, self._logged_run = 0.0, 0, live.run

    def close(self) -> None:
        self._ranker.stop(timeout=5)

    def publish_scored(self, stamp: int) -> None:
        self._scored.offer(lambda: header(stamp, self.display.frame))

    def publish_findings(self) -> None:
        """The latest scan's."""
        if self.display.frame:
            self._errors.offer(lambda: marker_array(self.display.confident_errors()))

    def publish_figures(self) -> None:
        """Everything that is about the whole run."""
        display, live, now = self.display, self._live, self._node.get_clock().now().nanoseconds
        if self._logged_run != live.run:
            self._logged_run, self._next_ranking = live.run, 0.0
            self._node.get_logger().info(f"new run {live.run}: {live.reason}")
        display.refresh()
        self._ause.publisher.publish(diagnostic_array(display.statuses(), now))
        self._curves.offer(lambda: image_message(display.curves(), header(now, display.frame)))
        if display.frame:
            self._scoreboard.offer(lambda: marker_array(display.scoreboard(self._health.warnings())))
            self._offer_ranking()
        viewers, self._viewers = self._viewers, self._errors.subscribers
        if self._viewers > viewers:  # one has joined, perhaps while a bag is paused
            self.publish_findings()

    def _offer_ranking(self) -> None:
        live = self._live
        due = not self._ranker.busy_for() and time.monotonic() >= self._next_ranking
        if (
            due
            and self._drive.subscribers
            and (fixed_frame := live.transforms.fixed_frame(self.display.frame))
        ):
            self._ranker.submit((live.result.audit.copy(), fixed_frame, live.settings.findings.shown))

    def _rank(self, item: tuple[Audit, str, int]) -> None:
        start = time.monotonic()
        self._drive.publisher.publish(marker_array(drive_drawing(*item)))
        self._next_ranking = start + (1 + REST) * (time.monotonic() - start)
