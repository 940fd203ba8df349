"""The `monitor` node: `LiveEvaluation` behind topics and services."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from std_srvs.srv import Trigger

from ause_ros.core.cloud import Cloud, nanoseconds
from ause_ros.core.errors import InputError
from ause_ros.core.memory import settle_heap
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.evaluation.settings import MonitorSettings, Mount
from ause_ros.report.runs import RunFolder
from ause_ros.ros.health import Health
from ause_ros.ros.inputs import CloudInput, every
from ause_ros.ros.messages import LATCHED
from ause_ros.ros.monitor_outputs import MonitorOutputs
from ause_ros.ros.parameters import NODE_OPTIONS, Parameters
from ause_ros.ros.process import run_node
from ause_ros.ros.transforms import TransformListener

DEFAULT_PREDICTIONS = "segmenter/uncertainty"  # unless `predictions` is remapped
DEPTH = 10  # clouds that DDS holds while the figures are computed
WARM_UP = 20.0  # s that a segmenter, started at the same time, may need before its first result
RUN_WARNING = 10.0  # s for which the end of a run stays in the diagnostics


class MonitorNode(Node):
    def __init__(self) -> None:
        super().__init__("monitor", **NODE_OPTIONS)
        settings = Parameters(self, MonitorSettings(), ("findings.",), self._retune).settings
        self._out = RunFolder(Path(settings.out).expanduser(), settings.baseline) if settings.out else None
        self._live, self._health = LiveEvaluation(settings, self._end_run), Health(self)
        self._own_mount = settings.sensor
        self._live.warm_up()
        settle_heap()
        self._outputs = MonitorOutputs(self, self._live, self._health)
        self._failed, self._last_error, self._scan_seconds = 0, "", 0.0
        TransformListener(self, self._live.transforms, moving=True).follow_odometry("odometry")
        self._subscribe()
        self.create_service(Trigger, "~/reset", self._reset)
        self.create_service(Trigger, "~/save_report", self._save_report)
        every(self, 1.0, self._outputs.publish_figures)
        every(self, 0.5, self._report)

    def close(self) -> None:
        self._outputs.close()
        if self._out and (folder := self._out.save(self._live)):
            self.get_logger().info(f"saved run {self._live.run} in {folder}")

    def _subscribe(self) -> None:
        own_name = self.resolve_topic_name("predictions", only_expand=True)
        remapped = self.resolve_topic_name("predictions") != own_name
        predictions = "predictions" if remapped else DEFAULT_PREDICTIONS
        description = self.resolve_topic_name(predictions).rpartition("/")[0] + "/description"
        self.create_subscription(String, description, self._on_description, LATCHED)
        self._predictions = CloudInput(self, predictions, self._on_predictions, DEPTH)
        self._labels = CloudInput(self, "labels", self._on_labels, DEPTH)
        self._predictions.heard = self._labels.heard = time.monotonic() + WARM_UP
        self._live.topics = {"predictions": self._predictions.topic, "labels": self._labels.topic}

    def _on_description(self, message: String) -> None:
        """Take the segmenter's promise and its mount, and name its model in the report."""
        try:
            description = json.loads(message.data)
            mount = Mount(description["sensor.frame"], description["sensor.pose"])
        except (ValueError, KeyError, TypeError):  # another package's topic of the same name
            return
        self._live.describe(description)
        if self._own_mount == Mount():
            self._live.settings = replace(self._live.settings, sensor=mount)

    def _on_predictions(self, message: PointCloud2) -> None:
        self._take("predictions", self._live.add_predictions, message)

    def _on_labels(self, message: PointCloud2) -> None:
        self._take("labels", self._live.add_labels, message)

    def _take(self, kind: str, add: Callable[[Cloud], int | None], message: PointCloud2) -> None:
        start, pairs = time.monotonic(), self._live.pairer.paired
        try:
            with self._live.reading(kind):
                cloud = Cloud.from_message(message)
            stamp = add(cloud)
        except InputError as error:
            self._last_error = str(error)
            self._health.warn(kind, f"skipped a cloud of {kind}: {error}")
            if self._live.pairer.paired > pairs:
                self._outputs.publish_scored(nanoseconds(message.header.stamp))
            else:
                self._failed += 1
            return
        if stamp is not None:
            self._outputs.publish_findings()
            self._outputs.publish_scored(stamp)
            self._scan_seconds = time.monotonic() - start
        elif kind == "predictions" and not self._outputs.display.has_labels:
            self._outputs.publish_findings()

    def _end_run(self, live: LiveEvaluation) -> None:
        try:
            folder = self._out.save(live) if self._out else None
        except (InputError, OSError) as error:
            outcome = f"could not be saved: {error}"
        else:
            if not (folder or live.result.scans):
                return
            outcome = f"is saved in {folder}" if folder else "its scores are dropped"
            outcome += "" if self._out else ": set `out` to keep them"
        self._health.warn("run", f"run {live.run} has ended, and {outcome}", RUN_WARNING)

    def _retune(self, settings: MonitorSettings) -> None:
        self._live.retune(settings.findings)
        self._outputs.publish_findings()

    def _reset(self, _: Any, response: Any) -> Any:
        self._live.restart("reset on request")
        self._outputs.publish_findings()
        self._outputs.publish_figures()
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

    def _report(self) -> None:
        warnings = {"input": self._predictions.warning(), **self._live.warnings()}
        if self._labels.publishers() and not self._labels.received:  # a vehicle has no publisher
            warnings["labels_input"] = self._labels.warning()
        for kind, message in warnings.items():
            self._health.warn(kind, message, linger=0.6)
        self._health.publish(
            {
                "predictions": self._predictions.received,
                "labels": self._labels.received,
                **self._outputs.display.values(),
                "failed": self._failed,
                "last_error": self._last_error,
                "scans_hz": self._health.rate("scans", self._live.result.scans),
                "scan_ms": 1e3 * self._scan_seconds,
            }
        )


def main() -> None:
    run_node(MonitorNode, sends_clouds=False)


if __name__ == "__main__":
    main()
