"""The headline table: the segmenter alone, with both nodes at 10 Hz, and on a GPU if there is one."""

import numpy as np
import torch

from ause_ros import Segmenter
from ause_ros.core.scan import Scan
from benchmarks.gpu import on_gpu
from benchmarks.segmenter import on_cpu
from benchmarks.soak import running
from benchmarks.timing import Table, first_scans, megabytes, parser, points_of, timed

RATE, SCANS = 10, 300


def through_the_nodes(table: Table, segmenter: Segmenter, scans: list[Scan]) -> None:
    """From publishing a cloud to receiving its uncertainty, while the monitor scores."""
    paced = timed(segmenter, list(map(points_of, scans)), SCANS // 3, period=1 / RATE)
    bare = table.row(f"bare segmenter at {RATE} Hz", paced)
    with running(scans) as soak:
        soak.play(SCANS, RATE)
        scored, latencies = soak.settle("nodes"), np.array(soak.latencies)
        more = f"{1e3 * (np.median(latencies) - bare):.1f} ms more; {scored / SCANS:.1%} scored"
        table.row(f"player, segmenter and monitor at {RATE} Hz", latencies, more)
        print(
            f"the segmenter node peaked at {megabytes(soak.nodes['segmenter'].process.pid, 'VmHWM'):.0f} MB"
        )


def main() -> None:
    scans, table = first_scans(parser(__doc__).parse_args().sequence), Table()
    points = list(map(points_of, scans))
    through_the_nodes(table, on_cpu(table, points), scans)
    if torch.cuda.is_available():
        on_gpu(table, points)
    else:
        print("GPU: not measured")


if __name__ == "__main__":
    main()
