"""Both nodes and a player over DDS, at 10 Hz and at three times that: scans scored, and latency.

Latency runs from publishing a scan to receiving its uncertainty cloud. A scan's work is the
segmenter's mean time from reading a cloud to publishing the result, in the same phase.
"""

import numpy as np

from benchmarks.soak import running
from benchmarks.timing import first_scans, parser


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seconds", type=int, default=30, help="at each rate")
    arguments = options.parse_args()
    with running(first_scans(arguments.sequence)) as soak:
        soak.play(20, 5)
        scored = soak.settle("warm-up")
        for rate in 10, 30:
            scans, before = rate * arguments.seconds, scored
            soak.play(scans, rate)
            work, scored = soak.work(), soak.settle(f"{rate} Hz")
            tail = np.quantile(soak.latencies, 0.99)
            print(
                f"{rate} Hz: {(scored - before) / scans:.1%} of {scans} scans scored; a scan's work is "
                f"{1e3 * work:.0f} ms, and p99 latency is {tail / work:.2f} times that"
            )


if __name__ == "__main__":
    main()
