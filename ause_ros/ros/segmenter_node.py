"""The `segmenter` node: a lifecycle around one worker thread."""

import os
import sys
import time
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from sensor_msgs.msg import PointCloud2

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.memory import settle_heap
from ause_ros.ros.health import Health
from ause_ros.ros.inputs import CloudInput, every
from ause_ros.ros.messages import bridge
from ause_ros.ros.network import DISCOVERY
from ause_ros.ros.parameters import NODE_OPTIONS, Parameters
from ause_ros.ros.process import RosLog, run_node
from ause_ros.ros.segmenter_outputs import SegmenterOutputs
from ause_ros.ros.settings import SegmenterNodeSettings
from ause_ros.ros.worker import Worker, passes_within
from ause_ros.segmentation.intensity import SensorReader
from ause_ros.segmentation.segmenter import Segmenter

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
STALL = 5.0  # s on one scan, or five times the usual if that is longer
CHECK_EVERY = 0.5  # s between looks at the input's statistics


class SegmenterNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("segmenter", **NODE_OPTIONS)
        RosLog(self)
        self._tunables = Parameters(self, SegmenterNodeSettings(), ("latency_budget",), lambda _: None)
        settings = self._tunables.settings
        self._health, self._outputs = Health(self), SegmenterOutputs(self)
        self._read, self._passes = SensorReader(settings.sensor), settings.mc_samples
        self._segmenter: Segmenter | None = None
        self._active = self._warm = False
        self._counts = {"processed": 0, "failed": 0, "ignored": 0}
        self._latest: dict[str, Any] = {}
        self._checked = 0.0
        self._worker: Worker[tuple[PointCloud2, float]] | None = None
        self._dropped_before = 0  # by earlier workers
        self._input = CloudInput(self, "points", self._receive, depth=max(settings.queue, 2))
        every(self, 0.5, self._report)
        if settings.autostart:
            self._segmenter = _loaded(settings)  # here, a bad setting ends the process
            self.trigger_configure()
            self.trigger_activate()

    def on_configure(self, state: Any) -> Any:
        settings = self._tunables.settings
        try:
            self._segmenter = self._segmenter or _loaded(settings)
        except InputError as error:
            self._health.warn("configure", str(error), linger=60)
            return FAILURE
        self._worker = Worker(self._warm_up, self._process, settings.queue)
        return SUCCESS

    def on_activate(self, state: Any) -> Any:
        self._active = True
        return SUCCESS

    def on_deactivate(self, state: Any) -> Any:
        self._active = False
        return SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self._stop_worker()
        return SUCCESS

    on_shutdown = on_cleanup

    def close(self) -> None:
        if not self._stop_worker():  # native code cannot be interrupted, and would outlive Python
            self.destroy_node()
            os._exit(0)

    def _stop_worker(self) -> bool:
        worker, self._worker, self._active = self._worker, None, False
        ended = worker is None or worker.stop(patience=0.5)
        self._dropped_before += worker.dropped if worker else 0
        self._segmenter, self._warm = None, False
        return ended

    def _warm_up(self) -> None:
        """On the worker's thread, since torch and the allocator keep state by thread."""
        assert self._segmenter
        self._segmenter.warm_up()
        bridge()
        settle_heap()
        self._warm, self._input.heard = True, time.monotonic() + DISCOVERY
        self.get_logger().info(f"ready for clouds on {self._input.topic}")

    def _receive(self, message: PointCloud2) -> None:
        if self._active and self._worker:
            self._worker.submit((message, time.monotonic()))
        else:
            self._counts["ignored"] += 1

    def _process(self, item: tuple[PointCloud2, float]) -> None:
        try:
            self._segment(*item)
            self._counts["processed"] += 1
        except Exception as error:  # whatever it is, it costs this scan alone
            self._counts["failed"] += 1
            reason = str(error) if isinstance(error, InputError) else repr(error)
            self._health.warn(f"skipped.{_kind(reason)}", f"skipped a cloud: {reason}")

    def _segment(self, message: PointCloud2, received: float) -> None:
        segmenter, settings, start = self._segmenter, self._tunables.settings, time.monotonic()
        assert segmenter
        cloud = Cloud.from_message(message)
        points, read = self._read(cloud), time.monotonic()
        result, segmented = segmenter(points, self._passes), time.monotonic()
        self._outputs.publish(cloud, result, segmenter.classes)
        end = time.monotonic()
        seconds = {
            "read": read - start,
            **result.seconds,
            "publish": end - segmented,
            "latency": end - received,
        }
        self._latest = {
            **{f"{stage}_ms": 1e3 * took for stage, took in seconds.items()},
            "coverage": result.coverage,
            "intensity_scale": self._read.scale,
        }
        self._passes = passes_within(settings.latency_budget, end - start, self._passes, settings.mc_samples)
        if result.view.returns:
            self._health.warn("intensity", self._read.doubt)
        if end - self._checked > CHECK_EVERY or not result.view.returns:
            self._checked = end
            for kind, warning in segmenter.warnings(result).items():
                self._health.warn(kind, warning)

    def _report(self) -> None:
        worker, health = self._worker, self._health
        if worker and worker.failure:
            raise worker.failure
        if self._active and self._warm:
            health.warn("input", self._input.trouble(), linger=0.4)
        if worker and worker.busy_for() > max(STALL, 5e-3 * self._latest.get("sample_ms", 0)):
            stalled = f"stalled: one scan has taken {worker.busy_for():.0f} s. Check the load, or restart"
            health.warn("stalled", stalled, linger=0.4)
        described = self._segmenter.describe() if self._segmenter else {}
        state = "inactive" if not self._active else "active" if self._warm else "warming up"
        health.publish(
            {
                "state": state if worker else "unconfigured",
                **{key: described.get(key, "") for key in ("model", "device", "precision")},
                "mc_samples": self._passes,
                "subscribers": self._outputs.uncertainty.subscribers,
                "received": self._input.received,
                **self._counts,
                "dropped": self._dropped_before + (worker.dropped if worker else 0),
                "input_hz": health.rate("input", self._input.received),
                "output_hz": health.rate("output", self._counts["processed"]),
                **self._latest,
            }
        )


def _loaded(settings: SegmenterNodeSettings) -> Segmenter:
    """On one thread: an idle OpenMP pool here would make the worker's pool sleep between layers."""
    with Segmenter.shared_by(sys.maxsize):
        return Segmenter.configured(settings)


def _kind(reason: str) -> str:
    """Its first few words, so that one kind of fault does not silence another in the log."""
    return "_".join([word for word in reason.replace(":", " ").split() if word.isalpha()][:4])


def main() -> None:
    run_node(SegmenterNode, sends_clouds=True)


if __name__ == "__main__":
    main()
