"""The `segmenter` node: a lifecycle around one worker thread."""

import math
import os
import sys
import threading
import time
from functools import partial
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from sensor_msgs.msg import PointCloud2

from ause_ros.core.errors import InputError
from ause_ros.core.memory import settle_heap
from ause_ros.core.transforms import TransformTree
from ause_ros.ros.health import Health
from ause_ros.ros.inputs import CloudInput, every
from ause_ros.ros.lifecycle import refuse_invalid_transitions
from ause_ros.ros.messages import bridge
from ause_ros.ros.network import DISCOVERY
from ause_ros.ros.parameters import NODE_OPTIONS, Parameters
from ause_ros.ros.pipeline import Pipeline
from ause_ros.ros.process import RosLog, run_node
from ause_ros.ros.segmenter_outputs import SegmenterOutputs
from ause_ros.ros.settings import SegmenterNodeSettings
from ause_ros.ros.transforms import TransformListener
from ause_ros.ros.worker import Worker
from ause_ros.segmentation.segmenter import Segmenter

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
TF_HISTORY = 10.0  # s; a mount is needed only for the clouds that wait
STALL = 5.0  # s on one scan before a warning, or five times the usual if that is longer


class SegmenterNode(LifecycleNode):
    """Every cloud that arrives ends in one count: processed, failed, dropped or ignored."""

    def __init__(self) -> None:
        super().__init__("segmenter", **NODE_OPTIONS)
        RosLog(self)
        refuse_invalid_transitions(self)
        self._tunables = Parameters(self, SegmenterNodeSettings(), ("latency_budget",), lambda _: None)
        settings = self._tunables.settings
        self._health, self._outputs = Health(self), SegmenterOutputs(self)
        self._transforms = TransformTree(TF_HISTORY)
        TransformListener(self, self._transforms, moving=bool(settings.sensor.frame))
        self._pipeline: Pipeline | None = None
        self._worker: Worker[tuple[PointCloud2, float]] | None = None
        self._active_since = math.inf  # only clouds that arrived later are published
        self._lock = threading.Lock()  # for the counts, and held while publishing
        self._counts = dict.fromkeys(("processed", "failed", "dropped", "ignored"), 0)
        self._last_error = ""
        self._input = CloudInput(self, "points", self._receive, depth=max(settings.queue, 2))
        every(self, 0.5, self._report)
        if settings.autostart:
            self._load()  # outside a transition, so that a bad setting ends the process
            self.trigger_configure()
            self.trigger_activate()

    def on_configure(self, state: Any) -> Any:
        try:
            pipeline = self._pipeline or self._load()
        except InputError as error:
            self._health.warn("configure", str(error), linger=60)
            return FAILURE
        warm_up, process = partial(self._warm_up, pipeline), partial(self._process, pipeline)
        self._worker = Worker(warm_up, process, self._tunables.settings.queue)
        return SUCCESS

    def on_activate(self, state: Any) -> Any:
        self._active_since = time.monotonic()
        return SUCCESS

    def on_deactivate(self, state: Any) -> Any:
        with self._lock:
            self._active_since = math.inf
            self._counts["ignored"] += self._worker.clear() if self._worker else 0
        return SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self._release()
        return SUCCESS

    on_shutdown = on_cleanup

    def close(self) -> None:
        if not self._release():  # native code cannot be interrupted, and would outlive Python
            self.destroy_node()
            os._exit(0)

    def _load(self) -> Pipeline:
        settings = self._tunables.settings
        # On one thread: an idle OpenMP pool here would make the worker's pool sleep between layers.
        with Segmenter.shared_by(sys.maxsize):
            segmenter = Segmenter.configured(settings.segmenter())
        self._pipeline = Pipeline(segmenter, self._transforms, self._health)
        budget = {"latency_budget": settings.latency_budget} if settings.latency_budget else {}
        self._outputs.describe({**segmenter.describe(), **budget})  # with a budget, results vary
        return self._pipeline

    def _release(self) -> bool:
        """Let go of the model and the worker. Returns whether the worker's thread has ended."""
        self.on_deactivate(None)
        worker, self._worker, self._pipeline = self._worker, None, None
        return worker is None or worker.stop(timeout=0.5)

    def _warm_up(self, pipeline: Pipeline) -> None:
        """On the worker's thread, since torch and the allocator keep state by thread."""
        pipeline.segmenter.warm_up()
        bridge()
        settle_heap()
        self._input.heard = time.monotonic() + DISCOVERY
        self.get_logger().info(f"ready for clouds on {self._input.topic}")

    def _receive(self, message: PointCloud2) -> None:
        now = time.monotonic()
        if now < self._active_since or not self._worker:
            self._count("ignored")
        elif self._worker.submit((message, now)):
            self._counts["dropped"] += 1  # only this thread counts these

    def _process(self, pipeline: Pipeline, item: tuple[PointCloud2, float]) -> None:
        message, received = item
        try:
            cloud, result = pipeline.segment(message)
            with self._lock:
                if active := received >= self._active_since:
                    self._outputs.publish(cloud, result, pipeline.segmenter.classes)
            known = pipeline.sensor
            pipeline.finish(result, received, self._tunables.settings.latency_budget)
            if pipeline.sensor and not known:
                self.get_logger().info(f"sensor: {pipeline.sensor}")
            self._count("processed" if active else "ignored")
        except Exception as error:  # whatever it is, only this scan is lost
            self._last_error = str(error) if isinstance(error, InputError) else repr(error)
            self._health.warn(f"skipped.{_kind(self._last_error)}", f"skipped a cloud: {self._last_error}")
            self._count("failed")

    def _count(self, outcome: str) -> None:
        with self._lock:
            self._counts[outcome] += 1

    def _state(self) -> str:
        if not self._worker:
            return "unconfigured"
        if self._active_since == math.inf:
            return "inactive"
        return "active" if self._worker.ready else "warming up"

    def _report(self) -> None:
        worker, health = self._worker, self._health
        if worker and worker.failure:
            raise worker.failure
        if self._state() == "active":
            health.warn("input", self._input.warning(), linger=0.4)
        if worker and self._pipeline and worker.busy_for() > max(STALL, 5 * self._pipeline.last_seconds):
            stalled = f"stalled: one scan has taken {worker.busy_for():.0f} s. Check the load, or restart"
            health.warn("stalled", stalled, linger=0.4)
        health.publish(
            {
                "state": self._state(),
                "subscribers": self._outputs.uncertainty.subscribers,
                "received": self._input.received,
                **self._counts,
                "last_error": self._last_error,
                "input_hz": health.rate("input", self._input.received),
                "output_hz": health.rate("output", self._counts["processed"]),
                **(self._pipeline.values() if self._pipeline else {}),
            }
        )


def _kind(reason: str) -> str:
    """Its first few words, so that one kind of error does not silence another in the log."""
    return "_".join([word for word in reason.replace(":", " ").split() if word.isalpha()][:4])


def main() -> None:
    run_node(SegmenterNode, sends_clouds=True)


if __name__ == "__main__":
    main()
