"""`ause evaluate --record`: a bag of what the two nodes would publish."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.scan import Scan
from ause_ros.display.bag_messages import MESSAGES, image_message, make
from ause_ros.display.boxes import drive_drawing
from ause_ros.display.markers import Drawing
from ause_ros.display.monitor import MonitorDisplay
from ause_ros.display.segmenter import IMAGES, range_image, semantic_cloud, trusted_cloud
from ause_ros.display.statuses import health_status
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.evaluation.settings import EvaluationSettings, MonitorSettings
from ause_ros.findings.finding import drive_of
from ause_ros.sources.bag_writer import BagWriter, LogClock
from ause_ros.sources.messages import cloud_message

if TYPE_CHECKING:
    from ause_ros.segmentation.result import Segmentation

FILE = "replay.mcap"
FIGURES_EVERY = 10**9  # ns of the drive, as in the monitor
RANK_AFTER = 1.1  # the drive's findings are ranked again once it is this many times as long


@contextmanager
def recording(
    path: Path, settings: EvaluationSettings, classes: ClassSet, description: dict[str, Any]
) -> Iterator["Recorder"]:
    """The file appears once the block ends. `description` is the segmenter's, or empty."""
    with BagWriter(path) as bag:
        recorder = Recorder(bag, settings, classes, description)
        yield recorder
        recorder.finish()


class Recorder:
    """Call it with each scan, in order. It runs a monitor of its own, on the drive's time."""

    def __init__(
        self, bag: BagWriter, settings: EvaluationSettings, classes: ClassSet, description: dict[str, Any]
    ) -> None:
        self._bag, self._classes, self._description = bag, classes, description
        self._live = LiveEvaluation(MonitorSettings(**vars(settings)), classes=classes)
        self._live.describe(description)
        self._display, self._clock = MonitorDisplay(self._live), LogClock()
        self._time = self._stamp = self._figures_time = self._ranked_scans = 0
        self._fixed_frame: str | None = None

    def __call__(self, scan: Scan, predictions: Cloud, segmentation: "Segmentation | None") -> None:
        is_first, self._stamp = not self._time, predictions.stamp
        self._time = self._clock(self._stamp)
        if is_first and self._description:
            text = make("std_msgs/String", data=json.dumps(self._description))
            self._write("/segmenter/description", text, latched=True)
        self._bag.write_transforms(scan.transforms.snapshot(self._stamp), self._time)
        with suppress(InputError):  # the evaluation skips such a scan too, and gives the reason
            self._write_segmenter(predictions, segmentation)
            self._write_monitor(scan, predictions)
        if self._time - self._figures_time >= FIGURES_EVERY:
            self._write_figures()
            if self._live.result.scans > RANK_AFTER * self._ranked_scans:
                self._write_drive_findings()

    def finish(self) -> None:
        """Write the final figures."""
        if self._time:
            self._time += 1  # players may sort equal times either way
            self._write_figures()
            self._write_drive_findings()

    def _write_segmenter(self, predictions: Cloud, segmentation: "Segmentation | None") -> None:
        cloud = self._with_usual_names(predictions)
        self._write("/segmenter/uncertainty", cloud_message(cloud))
        self._write("/segmenter/semantic", cloud_message(semantic_cloud(cloud, self._classes)))
        if "trusted" in cloud.fields:
            self._write("/segmenter/trusted", cloud_message(trusted_cloud(cloud, self._classes)))
        if segmentation:
            header = MESSAGES.header(cloud.stamp, cloud.frame)
            for name in IMAGES:
                image = range_image(name, segmentation, self._classes)
                self._write(f"/segmenter/image/{name}", image_message(image, header))

    def _with_usual_names(self, predictions: Cloud) -> Cloud:
        """Another model's cloud, with the two fields that our RViz config colours it by."""
        fields, own = self._live.settings.fields, predictions.fields
        usual = {"label": fields.label, "predictive_uncertainty": fields.predictive}
        return replace(
            predictions, fields={**own, **{new: own[old] for new, old in usual.items() if old in own}}
        )

    def _write_monitor(self, scan: Scan, predictions: Cloud) -> None:
        live, frame = self._live, predictions.frame
        live.transforms = scan.transforms
        # Each of several sources has a fixed frame of its own, and TF could not tell them apart.
        self._fixed_frame = None if drive_of(scan.name) else scan.transforms.fixed_frame(frame)
        if scan.labels is not None:
            live.add_labels(replace(scan.labels, stamp=predictions.stamp))
        if live.add_predictions(predictions) is not None:
            self._write("/monitor/scored", MESSAGES.header(predictions.stamp, frame))
        self._draw("/monitor/confident_errors", self._display.confident_errors())

    def _write_figures(self) -> None:
        display, warnings, self._figures_time = self._display, self._live.warnings(), self._time
        display.refresh()
        self._write("/monitor/ause", MESSAGES.diagnostic_array(display.statuses(), self._stamp), latched=True)
        health = health_status("monitor", display.values(), warnings)
        self._write("/diagnostics", MESSAGES.diagnostic_array([health], self._stamp))
        self._write(
            "/monitor/curves", image_message(display.curves(), MESSAGES.header(self._stamp, display.frame))
        )
        if display.frame:
            self._draw("/monitor/scoreboard", display.scoreboard(warnings))

    def _write_drive_findings(self) -> None:
        audit, self._ranked_scans = self._live.result.audit, self._live.result.scans
        if self._fixed_frame:
            self._draw(
                "/monitor/drive_findings", drive_drawing(audit, self._fixed_frame, audit.settings.shown)
            )

    def _draw(self, topic: str, drawing: Drawing) -> None:
        self._write(topic, MESSAGES.marker_array(drawing))

    def _write(self, topic: str, message: Any, latched: bool = False) -> None:
        self._bag.write(topic, message, self._time, latched)
