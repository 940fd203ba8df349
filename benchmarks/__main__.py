"""The headline table: the segmenter alone on the CPU, and on a GPU if there is one."""

import torch

from benchmarks.gpu import on_gpu
from benchmarks.segmenter import on_cpu
from benchmarks.timing import Table, first_scans, parser, points_of


def main() -> None:
    scans = [points_of(scan) for scan in first_scans(parser(__doc__).parse_args().sequence)]
    on_cpu(table := Table(), scans)
    if torch.cuda.is_available():
        on_gpu(table, scans)
    else:
        print("GPU: not measured")


if __name__ == "__main__":
    main()
