"""Player, segmenter and monitor as three processes, in a graph of their own."""

import json
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from ause_ros.core.errors import InputError
from ause_ros.display.statuses import summary_of
from ause_ros.evaluation.result import FILE, Result
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.metrics.figures import Summary
from ause_ros.ros.children import Child
from ause_ros.ros.messages import LATCHED
from ause_ros.ros.network import private_graph
from ause_ros.ros.process import executor_of, ros_context, spin_until
from ause_ros.segmentation.settings import SegmenterSettings


@dataclass(frozen=True)
class Demo:
    play: list[str]  # arguments of `ause play`
    segmenter: SegmenterSettings
    evaluation: EvaluationSettings
    say: Callable[[str], None]
    show: Callable[[Summary], None]

    def run(self) -> Result:
        """Until the player is through, or Ctrl-C."""
        with private_graph() as domain, tempfile.TemporaryDirectory(prefix="ause-") as scratch:
            self.say(f"on this machine only, in ROS_DOMAIN_ID={domain}")
            folder = Path(scratch)
            described, interrupted = self._play_through(folder)
            if not (folder / FILE).exists():
                raise (KeyboardInterrupt if interrupted else InputError("no scan reached the monitor"))
            result = Result.load(folder)
            result.segmenter, result.partial = {**self.segmenter.values(), **described}, interrupted
            _add_players_log(result, folder / "played.jsonl")
            return result

    def _play_through(self, folder: Path) -> tuple[dict[str, str], bool]:
        """What the segmenter said of itself, and whether the user cut it short."""
        described: dict[str, str] = {}

        def on_health(message: DiagnosticArray) -> None:
            pairs = (pair for status in message.status for pair in status.values)
            described.update({p.key: p.value for p in pairs if p.key in ("model", "device", "precision")})

        monitor = {**self.evaluation.values(), "out": str(folder)}
        play = ["play", *self.play, "--lockstep", "--log", str(folder / "played.jsonl")]
        with ros_context([], sends_clouds=False) as stop, ExitStack() as running:
            children = {
                "monitor": Child.node("monitor", monitor, folder, self.say),
                "segmenter": Child.node("segmenter", self.segmenter.values(), folder, self.say),
                "player": Child("ause_ros", play, self.say),
            }
            for child in children.values():
                running.callback(child.stop)
            node = Node("demo")
            running.callback(node.destroy_node)
            node.create_subscription(
                DiagnosticArray, "/monitor/ause", lambda m: self.show(summary_of(m.status)), LATCHED
            )
            node.create_subscription(DiagnosticArray, "/diagnostics", on_health, 10)
            spin_until(executor_of(node), lambda: stop.is_set() or any(c.ended for c in children.values()))
            for name, child in children.items():
                if child.ended and (name != "player" or child.stop()):
                    raise InputError(f"the {name} ended with code {child.stop()}: see its messages above")
            return described, stop.is_set()


def _add_players_log(result: Result, log: Path) -> None:
    """The player knows the scans' names, and those that never reached the monitor."""
    played = [json.loads(line) for line in log.read_text().splitlines()]
    names = {entry["stamp"]: entry["scan"] for entry in played if "stamp" in entry}
    result.rename(lambda stamp: names.get(stamp, stamp))
    for scan, reason in {entry["scan"]: entry["fault"] for entry in played if "fault" in entry}.items():
        result.skip(scan, reason)
