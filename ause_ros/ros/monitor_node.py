"""The `monitor` node: `LiveEvaluation` behind topics and services."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from ause_ros.core.cloud import Cloud, nanoseconds
from ause_ros.core.errors import InputError
from ause_ros.core.memory import settle_heap
from ause_ros.display.monitor import MonitorDisplay
from ause_ros.evaluation.live import LiveEvaluation, MonitorSettings
from ause_ros.report.runs import RunFolder
from ause_ros.ros.health import Health
from ause_ros.ros.inputs import CloudInput, every
from ause_ros.ros.messages import LATCHED, Output, diagnostic_array, header, image_message, marker_array
from ause_ros.ros.parameters import NODE_OPTIONS, Parameters
from ause_ros.ros.process import run_node

DEFAULT_PREDICTIONS = "segmenter/uncertainty"  # unless `predictions` is remapped
DEPTH = 10  # clouds that DDS holds while the figures are computed
WARM_UP = 20.0  # s that a segmenter, started at the same time, may need before its first result


class MonitorNode(Node):
    def __init__(self) -> None:
        super().__init__("monitor", **NODE_OPTIONS)
        settings = Parameters(self, MonitorSettings(), ("findings.",), self._retune).settings
        self._out = RunFolder(Path(settings.out).expanduser(), settings.baseline) if settings.out else None
        self._live, self._health = LiveEvaluation(settings, self._end_run), Health(self)
        self._live.warm_up()
        settle_heap()
        self._ause = Output(self, DiagnosticArray, "~/ause", LATCHED)
        self._errors = Output(self, MarkerArray, "~/confident_errors")
        self._scoreboard = Output(self, MarkerArray, "~/scoreboard")
        self._curves = Output(self, Image, "~/curves")
        self._scored = Output(self, Header, "~/scored")
        self._display, self._last_error = MonitorDisplay(self._live), ""
        self._scan_seconds, self._viewers = 0.0, 0
        remapped = self.resolve_topic_name("predictions") != self.resolve_topic_name(
            "predictions", only_expand=True
        )
        predictions = "predictions" if remapped else DEFAULT_PREDICTIONS
        self._predictions = CloudInput(self, predictions, self._on_predictions, DEPTH)
        self._labels = CloudInput(self, "labels", self._on_labels, DEPTH)
        self._predictions.heard = self._labels.heard = time.monotonic() + WARM_UP
        self.create_service(Trigger, "~/reset", self._reset)
        self.create_service(Trigger, "~/save_report", self._save_report)
        every(self, 1.0, self._publish_figures)
        every(self, 0.5, self._report)

    def close(self) -> None:
        if self._out:
            self._out.save(self._live)

    def _end_run(self, live: LiveEvaluation) -> None:
        try:
            folder = self._out.save(live) if self._out else None
        except InputError as error:
            self._health.warn("run", f"run {live.run} ended, and is lost: {error}")
            return
        if folder:
            self._health.warn("run", f"run {live.run} ended, and is saved in {folder}")
        elif live.result.scans:
            self._health.warn(
                "run", f"run {live.run} ended, and its scores are dropped: set `out` to keep them"
            )

    def _on_predictions(self, message: PointCloud2) -> None:
        self._display.frame = message.header.frame_id
        self._take("predictions", self._live.add_predictions, message)

    def _on_labels(self, message: PointCloud2) -> None:
        self._take("labels", self._live.add_labels, message)

    def _take(self, kind: str, add: Callable[[Cloud], int | None], message: PointCloud2) -> None:
        start, pairer = time.monotonic(), self._live.pairer
        before = pairer.paired, self._live.run
        try:
            with self._live.reading(kind):
                cloud = Cloud.from_message(message)
            stamp = add(cloud)
        except InputError as error:
            self._last_error = str(error)
            self._health.warn(kind, f"skipped a cloud of {kind}: {error}")
            if pairer.paired == before[0]:
                return
            stamp = nanoseconds(message.header.stamp)
        if stamp is None:
            return
        if self._live.run != before[1]:
            self.get_logger().info(f"new run: {self._live.reason}")
            self._publish_figures()
        self._publish_findings()
        self._scored.offer(lambda: header(stamp, self._display.frame))
        self._scan_seconds = time.monotonic() - start

    def _retune(self, settings: MonitorSettings) -> None:
        self._live.retune(settings.findings)
        self._publish_findings()

    def _reset(self, _: Any, response: Any) -> Any:
        self._live.restart("reset on request")
        self._publish_findings()
        self._publish_figures()
        response.success, response.message = True, f"run {self._live.run} begins"
        return response

    def _save_report(self, _: Any, response: Any) -> Any:
        try:
            if not self._out:
                raise InputError("no folder is set: start the monitor with the parameter `out`")
            folder = self._out.save(self._live, requested=True) or self._out.out
            response.success, response.message = True, str(folder.resolve())
        except (InputError, OSError) as error:
            response.success, response.message = False, str(error)
        return response

    def _publish_findings(self) -> None:
        self._errors.offer(lambda: marker_array(self._display.confident_errors()))

    def _publish_figures(self) -> None:
        display, now = self._display, self.get_clock().now().nanoseconds
        display.refresh()
        self._ause.publisher.publish(diagnostic_array(display.statuses(), now))
        self._curves.offer(lambda: image_message(display.curves(), header(now, display.frame)))
        if display.frame:
            self._scoreboard.offer(lambda: marker_array(display.scoreboard(self._health.warnings().values())))
        viewers, self._viewers = self._viewers, self._errors.subscribers
        if self._viewers > viewers and display.frame:  # one has joined, perhaps while a bag is paused
            self._publish_findings()

    def _report(self) -> None:
        live, health = self._live, self._health
        warnings = {"input": self._predictions.warning(), **live.warnings()}
        if self._labels.publishers() and not self._labels.received:  # a vehicle has none
            warnings["labels_input"] = self._labels.warning()
        for kind, message in warnings.items():
            health.warn(kind, message, linger=0.6)
        health.publish(
            {
                "predictions": self._predictions.received,
                "labels": self._labels.received,
                "scans": live.result.scans,
                **self._display.counts(),
                "last_error": self._last_error,
                "scans_hz": health.rate("scans", live.result.scans),
                "scan_ms": 1e3 * self._scan_seconds,
            }
        )


def main() -> None:
    run_node(MonitorNode, sends_clouds=False)


if __name__ == "__main__":
    main()
