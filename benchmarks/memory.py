"""The monitor node's resident memory after 4,071 scans, and after ten times that."""

from pathlib import Path

from ause_ros.core.memory import keep_freed_memory
from ause_ros.core.scan import Scan
from ause_ros.core.stamps import PERIOD
from ause_ros.ros.messages import cloud_message, header
from ause_ros.ros.monitor_node import MonitorNode
from ause_ros.ros.network import private_graph
from ause_ros.ros.process import ros_context
from ause_ros.sources.semantickitti import KittiSequence
from benchmarks.timing import megabytes, parser

SEQUENCE_08 = 4071


def main() -> None:
    options = parser(__doc__)
    options.add_argument("predictions", type=Path, help="the sequence's folder as `ause segment` wrote it")
    arguments = options.parse_args()
    keep_freed_memory()
    scans = KittiSequence(arguments.sequence, arguments.sequence / "labels", arguments.predictions).read(0, 3)
    pairs = [
        (cloud_message(s.labels), cloud_message(s.points)) for s in scans if isinstance(s, Scan) and s.labels
    ]
    with private_graph(), ros_context([], sends_clouds=False):
        node = MonitorNode()  # its callbacks are called directly, since DDS would only set the pace
        for number in range(1, 10 * SEQUENCE_08 + 1):
            labels, predictions = pairs[number % len(pairs)]
            labels.header = predictions.header = header(number * PERIOD, "velodyne")
            node._on_labels(labels)
            node._on_predictions(predictions)
            if number % 100 == 0:
                node._outputs.publish_figures()
            if number % SEQUENCE_08 == 0:
                print(f"{node._live.result.scans} scans: {megabytes():.1f} MB", flush=True)


if __name__ == "__main__":
    main()
