"""What the segmenter node does with each cloud, and what it measures on the way."""

import time
from typing import Any

from sensor_msgs.msg import PointCloud2

from ause_ros.core.cloud import Cloud
from ause_ros.core.transforms import TransformTree
from ause_ros.ros.health import Health
from ause_ros.ros.worker import FEWEST_PASSES, passes_within
from ause_ros.segmentation.result import Segmentation
from ause_ros.segmentation.segmenter import Segmenter

CHECK_EVERY = 0.5  # s between checks of the input's statistics
DESCRIBE_EVERY = 10.0  # s between descriptions of the sensor


class Pipeline:
    """For each cloud, the worker calls `segment`, publishes the result, and calls `finish`."""

    def __init__(self, segmenter: Segmenter, transforms: TransformTree, health: Health) -> None:
        self.segmenter, self._transforms, self._health = segmenter, transforms, health
        self.sensor = ""  # what was found of it, in words
        self.last_seconds = 0.0  # that the last scan took
        self._read = segmenter.reader()
        self._passes = segmenter.settings.mc_samples
        self._latest: dict[str, Any] = {}
        self._started = self._was_read = self._segmented = self._checked = self._described = 0.0

    def segment(self, message: PointCloud2) -> tuple[Cloud, Segmentation]:
        self._started = time.monotonic()
        cloud = Cloud.from_message(message)
        points = self._read(cloud, self._transforms)
        self._was_read = time.monotonic()
        result = self.segmenter(points, self._passes)
        self._segmented = time.monotonic()
        return cloud, result

    def finish(self, result: Segmentation, received: float, latency_budget: float) -> None:
        """Record the times, choose the next scan's passes, and check the input."""
        now = time.monotonic()
        self.last_seconds = now - self._started
        seconds = {
            "read": self._was_read - self._started,
            **result.seconds,
            "publish": now - self._segmented,
            "scan": self.last_seconds,
            "latency": now - received,
        }
        self._latest = {
            **{f"{stage}_ms": 1e3 * took for stage, took in seconds.items()},
            "coverage": result.coverage,
            "intensity_scale": self._read.scale,
        }
        if self._passes <= FEWEST_PASSES and 0 < latency_budget < self.last_seconds:
            self._health.warn(
                "latency",
                f"a scan takes {1e3 * self.last_seconds:.0f} ms even with {self._passes} dropout passes, "
                f"which is over the latency_budget of {latency_budget:g} s: raise it, or set it to 0",
            )
        most = self.segmenter.settings.mc_samples
        self._passes = passes_within(latency_budget, self.last_seconds, self._passes, most)
        if result.view.returns:
            self._health.warn("intensity", self._read.warning)
        if not self.sensor or now - self._described > DESCRIBE_EVERY:
            self.sensor, self._described = self.segmenter.found(result), now
        if now - self._checked > CHECK_EVERY or not result.view.returns:
            self._checked = now
            for kind, warning in self.segmenter.warnings(result).items():
                self._health.warn(kind, warning)

    def values(self) -> dict[str, Any]:
        """For the node's diagnostics."""
        described = self.segmenter.describe()
        chosen = {key: described[key] for key in ("model", "device", "precision")}
        return {**chosen, "sensor": self.sensor, "mc_samples": self._passes, **self._latest}
