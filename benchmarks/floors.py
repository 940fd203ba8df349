"""What each stage would take at this machine's best rates of copying and of multiplying matrices."""

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from ause_ros import Segmenter
from benchmarks.segmenter import full_salsanext
from benchmarks.timing import first_scans, parser, points_of, timed

SIDE, PASSES, SAMPLES = 2048, 30, 10


def operations_a_second(matrix: torch.Tensor | np.ndarray) -> float:
    return float(2 * SIDE**3 / timed(lambda m: m @ m, [matrix], 20).min())


def copying(*arrays: np.ndarray) -> float:
    source = np.concatenate([array.ravel().view(np.uint8) for array in arrays])
    return float(np.median(timed(lambda target: np.copyto(target, source), [source.copy()], 20)))


@torch.inference_mode()
def main() -> None:
    points = points_of(first_scans(parser(__doc__).parse_args().sequence, 1)[0])
    segmenter = Segmenter.load(device="cpu")
    result, matrix = segmenter(points), torch.rand(SIDE, SIDE)
    rates = operations_a_second(matrix.bfloat16()), operations_a_second(matrix.numpy())  # the faster of each
    image, salsanext = torch.from_numpy(result.view.image)[None], full_salsanext().network
    with FlopCounterMode(display=False) as small:
        segmenter.model.network.trunk(image)
    with FlopCounterMode(display=False) as once:
        shared = salsanext.trunk(image)
    with FlopCounterMode(display=False) as each_pass:
        salsanext.tail(shared, lambda x: x)
    two_products = 4 * PASSES * SAMPLES * len(segmenter.classes) * int(image[0, 0].count_nonzero())
    floors = {
        "project": copying(points, result.view.image),
        "network": small.get_total_flops() / rates[0],
        "sampling": two_products / rates[1],
        "unproject": copying(result.label, result.confidence, result.predictive, result.model, result.data),
        "full SalsaNext": (once.get_total_flops() + PASSES * each_pass.get_total_flops()) / rates[0],
    }
    print(f"{rates[0] / 1e9:.0f} GFLOP/s in bfloat16, and {rates[1] / 1e9:.0f} in float32")
    for stage, seconds in floors.items():
        print(f"{stage:16}{1e3 * seconds:8.2f} ms")


if __name__ == "__main__":
    main()
