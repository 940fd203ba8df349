"""Player, segmenter and monitor as three processes, in a graph of their own."""

import json
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from ause_ros.core.errors import InputError
from ause_ros.display.scores import summary_of
from ause_ros.evaluation.result import FILE, Result
from ause_ros.evaluation.settings import MonitorSettings
from ause_ros.metrics.figures import Summary
from ause_ros.report.runs import RUNS
from ause_ros.ros.children import Child
from ause_ros.ros.messages import LATCHED
from ause_ros.ros.network import private_graph
from ause_ros.ros.process import executor_of, ros_context, spin_until
from ause_ros.ros.settings import SegmenterNodeSettings

LOG = "played.jsonl"


@dataclass
class Demo:
    play: list[str]  # arguments of `ause play`
    segmenter: SegmenterNodeSettings
    monitor: MonitorSettings
    say: Callable[[str], None]  # is given the children's output
    show: Callable[[Summary], None]  # is given the figures so far
    sensor: str = field(default="", init=False)  # what the segmenter first found of it

    def run(self) -> Result:
        """Until the player has finished, or a signal ends it. The result is then partial."""
        with private_graph() as domain, tempfile.TemporaryDirectory(prefix="ause-") as scratch:
            self.say(f"on this machine only, in ROS_DOMAIN_ID={domain}")
            folder = Path(scratch)
            interrupted = self._play_through(folder)
            if not (folder / FILE).exists():
                raise (KeyboardInterrupt if interrupted else InputError("no scan reached the monitor"))
            result = Result.load(folder)
            result.partial = interrupted
            if (folder / RUNS).exists():
                result.warnings.append(
                    "a scan came again with other results, so this is only the longest run"
                )
            _add_players_log(result, folder / LOG)
            return result

    def _play_through(self, folder: Path) -> bool:
        """Returns whether a signal ended it."""
        monitor = {**self.monitor.values(), "out": str(folder)}
        play = ["play", *self.play, "--lockstep", "--log", str(folder / LOG)]
        with ros_context([], sends_clouds=False) as stop, ExitStack() as running:
            children = {
                "monitor": Child.node("monitor", monitor, folder, self._say_of_monitor(folder)),
                "segmenter": Child.node("segmenter", self.segmenter.values(), folder, self.say),
                "player": Child("ause_ros", play, self.say),
            }
            for child in children.values():
                running.callback(child.stop)
            node = Node("demo")
            running.callback(node.destroy_node)
            node.create_subscription(DiagnosticArray, "/monitor/ause", self._on_figures, LATCHED)
            node.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 10)
            spin_until(executor_of(node), lambda: stop.is_set() or any(c.ended for c in children.values()))
            for name, child in children.items():
                if child.ended and (name != "player" or child.stop()):
                    raise InputError(f"the {name} ended with code {child.stop()}: see its messages above")
            return stop.is_set()

    def _say_of_monitor(self, folder: Path) -> Callable[[str], None]:
        """Leaves out the lines about its report in the scratch `folder`, which is gone afterwards."""
        return lambda line: None if line.endswith(str(folder)) else self.say(line)

    def _on_figures(self, message: DiagnosticArray) -> None:
        with suppress(OSError):  # the terminal was closed, and SIGHUP is on its way
            self.show(summary_of(message.status))

    def _on_health(self, message: DiagnosticArray) -> None:
        for status in message.status:
            self.sensor = self.sensor or next((p.value for p in status.values if p.key == "sensor"), "")


def _add_players_log(result: Result, log: Path) -> None:
    """The player knows the scans' names, and the scans that never reached the monitor."""
    played = [json.loads(line) for line in log.read_text().splitlines()]
    sent = [entry for entry in played if "key" in entry]
    names = {entry[name]: entry["scan"] for entry in reversed(sent) for name in ("stamp", "variant_name")}
    result.rename(lambda name: names.get(name, name))
    for key in {entry["key"] for entry in sent} - set(result.ledger.entries()[0].tolist()):
        result.ledger.arrive(key)  # the player does not wait for an unlabelled scan, so it can be dropped
    for scan, reason in {entry["scan"]: entry["fault"] for entry in played if "fault" in entry}.items():
        result.skip(scan, reason)
    result.topics = {}  # the source's own topics and surplus labels belong in the report instead
    del result.counts["unpaired_labels"], result.counts["repeated_labels"]
