"""Real processes under stress: a soak, overload, malformed clouds, a loop, a frozen viewer, kills.

Each phase prints what it measured, and the run stops at the first check that fails.
"""

import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile
from sensor_msgs.msg import PointCloud2

from ause_ros.core.cloud import nanoseconds
from ause_ros.core.scan import Scan
from ause_ros.core.stamps import PERIOD
from ause_ros.ros.children import Child
from ause_ros.ros.messages import LATCHED, cloud_message, header
from ause_ros.ros.network import private_graph
from ause_ros.ros.process import ros_context
from benchmarks.timing import first_scans, megabytes, parser
from tests.ros.graph import Probe, damaged, values_of

OUTCOMES = ("processed", "failed", "dropped", "ignored")


class Soak:
    """Both nodes as processes, and this process as their player."""

    def __init__(self, scans: list[Scan], folder: Path) -> None:
        self.scans, self.probe, self.ticks = scans, Probe(folder), count(1)
        self.messages = [(cloud_message(s.points), cloud_message(s.labels)) for s in scans if s.labels]
        self.sent: dict[int, float] = {}
        self.latencies: list[float] = []
        self.works: list[float] = []
        self.scores: dict[str, str] = {}
        self.probe.create_subscription(PointCloud2, "/segmenter/uncertainty", self._on_result, 10)
        self.probe.create_subscription(DiagnosticArray, "/monitor/ause", self._on_scores, LATCHED)
        self.probe.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 10)
        self.points, self.labels = (
            self.probe.create_publisher(PointCloud2, t, QoSProfile(depth=5)) for t in ("points", "labels")
        )
        self.nodes = {name: self.start(name) for name in ("monitor", "segmenter")}

    def start(self, name: str) -> Child:
        begun, child = time.monotonic(), self.probe.start(name)
        self.probe.until(
            lambda: self.probe.health[name].get("state", "active" * bool(self.probe.health[name])) == "active"
        )
        print(f"{name} was ready after {time.monotonic() - begun:.1f} s")
        self.probe.pause(1)
        return child

    def play(self, scans: int, rate: float, repeat: bool = False) -> None:
        """Publish so many scans at `rate`. With `repeat`, they are scans that have come before."""
        due, self.latencies, self.works = time.monotonic(), [], []
        for number in range(scans):
            tick = number % 10 + 1 if repeat else next(self.ticks)
            (points, labels), stamp = self.messages[tick % len(self.messages)], tick * PERIOD
            points.header = labels.header = header(stamp, "velodyne")
            self.labels.publish(labels)
            self.sent[stamp] = time.monotonic()
            self.points.publish(points)
            due += 1 / rate
            while (left := due - time.monotonic()) > 0:
                self.probe.spinner.spin_once(timeout_sec=left)

    def settle(self, phase: str) -> int:
        """Every scan that was received must be accounted for. Returns the scans scored so far."""
        self.probe.pause(2.5)
        outcomes = {key: self.probe.count("segmenter", key) for key in OUTCOMES}
        assert sum(outcomes.values()) == self.probe.count("segmenter", "received"), outcomes
        assert not any(child.ended for child in self.nodes.values()), self.probe.log
        median, tail = 1e3 * np.quantile(self.latencies, [0.5, 0.99])
        memory = ", ".join(
            f"{name} {megabytes(child.process.pid):.0f} MB" for name, child in self.nodes.items()
        )
        print(
            f"{phase}: {self.scores['scans']} scored, {outcomes}, "
            f"latency {median:.0f} ms (p99 {tail:.0f}), {memory}",
            flush=True,
        )
        return int(self.scores["scans"])

    def work(self) -> float:
        """The mean seconds that a scan took since `play` began, from the segmenter's diagnostics."""
        return float(np.mean(self.works))

    def _on_health(self, message: DiagnosticArray) -> None:
        if message.status[0].name == "segmenter" and (took := values_of(message.status[0]).get("scan_ms")):
            self.works.append(float(took) / 1e3)

    def _on_result(self, message: PointCloud2) -> None:
        if sent := self.sent.pop(nanoseconds(message.header.stamp), None):
            self.latencies.append(time.monotonic() - sent)

    def _on_scores(self, message: DiagnosticArray) -> None:
        self.scores = values_of(message.status[-1])


@contextmanager
def running(scans: list[Scan]) -> Iterator[Soak]:
    with private_graph(), ros_context([]), tempfile.TemporaryDirectory() as folder:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        soak = Soak(scans, Path(folder))
        try:
            yield soak
        finally:
            soak.probe.close()


def run(soak: Soak, minutes: float) -> None:
    soak.play(20, 2)
    before = soak.settle("idle machine, 2 Hz")
    reference, tenth = float(soak.scores["ause_predictive"]), max(round(minutes * 6), 1) * 10
    for part in range(1, 11):
        soak.play(tenth, 10)
        scored = soak.settle(f"10 Hz, {part}/10")
    print(f"10 Hz: {(scored - before) / (10 * tenth):.2%} of {10 * tenth} scans were scored")
    assert abs(float(soak.scores["ause_predictive"]) - reference) < 0.01, soak.scores

    soak.play(50, 10, repeat=True)
    assert (soak.settle("loop"), soak.scores["run"]) == (scored, "1"), soak.scores

    rate = 3 / soak.work()
    soak.play(int(10 * rate), rate)
    print(f"overload: one scan's work, with the cores shared, is {1e3 * soak.work():.0f} ms")
    soak.settle(f"overload, {rate:.0f} Hz")

    few = replace(soak.scans[0].points, fields={n: c[:500] for n, c in soak.scans[0].points.fields.items()})
    for _ in range(100):
        soak.play(1, 14)
        for how in ("short", "empty", "type", "short", "empty") * 2:
            soak.points.publish(damaged(few, how))
            soak.labels.publish(damaged(few, how))
            soak.probe.pause(0.004)
    soak.settle("1,000 malformed clouds among 100 good ones")

    viewer = Child("benchmarks.viewer", [], print)
    soak.probe.until(lambda: soak.probe.count_subscribers("/segmenter/semantic"))
    soak.play(30, 5)
    soak.settle("with a viewer, 5 Hz")
    viewer.process.send_signal(signal.SIGSTOP)
    before = int(soak.scores["scans"])
    soak.play(100, 5)
    assert soak.settle("with that viewer frozen") - before == 100, soak.scores
    viewer.stop(timeout=0)

    for name in soak.nodes:
        os.kill(soak.nodes[name].process.pid, signal.SIGKILL)
        soak.play(10, 10)
        soak.nodes[name] = soak.start(name)
        before = int(soak.scores["scans"])
        soak.play(30, 5)
        assert soak.settle(f"{name} killed and restarted") - before == 30, soak.scores

    for (name, child), sent in zip(soak.nodes.items(), (signal.SIGTERM, signal.SIGINT), strict=True):
        peak, begun = megabytes(child.process.pid, "VmHWM"), time.monotonic()
        soak.probe.end(child, sent)
        print(f"{name} peaked at {peak:.0f} MB, and ended {time.monotonic() - begun:.2f} s after {sent.name}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--minutes", type=float, default=20, help="of the soak at 10 Hz")
    arguments = options.parse_args()
    with running(first_scans(arguments.sequence)) as soak:
        run(soak, arguments.minutes)


if __name__ == "__main__":
    main()
