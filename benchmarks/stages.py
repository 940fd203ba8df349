"""Each stage of a scan beside its floor: its time at this machine's best rate of multiplying or copying."""

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros import Segmenter
from ause_ros.segmentation.backends.threads import in_parallel
from ause_ros.segmentation.backends.unprojection import unproject
from ause_ros.segmentation.networks.base import Network
from ause_ros.segmentation.projection import NOWHERE
from benchmarks.timing import first_scans, parser, points_of, timed


def best_rate() -> float:
    """Multiply-adds a second in a large float32 convolution, which oneDNN runs near the CPU's peak."""
    layer = nn.Conv2d(256, 256, 3, padding=1).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    image = torch.rand(1, 64, 128, 256).permute(0, 3, 1, 2)
    return float(layer.weight.numel() * image[0, 0].numel() / timed(layer, [image], 20).min())


def copying(*arrays: np.ndarray) -> float:
    source = np.concatenate([array.ravel().view(np.uint8) for array in arrays])
    return float(np.median(timed(lambda target: np.copyto(target, source), [source.copy()], 20)))


def multiply_adds(network: Network, image: Tensor) -> tuple[float, float]:
    """Of the trunk: directly, and with a quarter of them in the layers that suit Winograd's method."""
    counts = []

    def count(layer: nn.Conv2d, _: object, out: Tensor) -> None:
        direct = layer.weight[0].numel() * out.numel()
        counts.append(
            (direct, direct / 4 if (layer.kernel_size, layer.stride) == ((3, 3), (1, 1)) else direct)
        )

    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_hook(count)
    network.trunk(network.padded(image[None]))
    direct, winograd = np.sum(counts, axis=0)
    return direct, winograd


@torch.inference_mode()
def main() -> None:
    points = points_of(first_scans(parser(__doc__).parse_args().sequence, 1)[0])
    segmenter = Segmenter.load(device="cpu")
    backend, sampling, result = segmenter.backend, segmenter.sampling(), segmenter(points)
    view, pixels = result.view, np.flatnonzero(result.view.owner != NOWHERE)
    image = torch.from_numpy(view.image)
    features = backend.logits(image, sampling)
    summary = backend.reduce(features, pixels, sampling)
    stages = {
        "fit the view, project": lambda _: segmenter.projection(points, in_parallel),
        "features, network": lambda _: backend.logits(image, sampling),
        "sampling": lambda _: backend.reduce(features, pixels, sampling),
        "back to points": lambda _: unproject(summary, pixels, view, backend.ids),
    }
    seconds = timed(lambda stage: stage(None), stages.values(), 100 * len(stages), warm_up=len(stages))
    rate, (direct, winograd) = best_rate(), multiply_adds(segmenter.model.network, image)
    # For each pixel and class: the logit and σ, each pass's dropped channels, and the logit samples.
    head = features.shape[1] * (2 + sampling.passes * sampling.rate)
    exact = len(pixels) * len(segmenter.classes) * (head + 2 * sampling.passes * sampling.samples)
    floors = copying(points, view.image), winograd / rate, exact / rate, copying(result.label, summary[1:])
    print(f"a large convolution runs at {2 * rate / 1e9:.0f} GFLOP/s")
    print(f"the network has {2 * direct / 1e9:.2f} GFLOP, and {2 * winograd / 1e9:.2f} by Winograd's method")
    print(f"{'':24}{'median ms':>10}{'floor ms':>10}")
    for name, took, floor in zip(
        stages, np.median(seconds.reshape(-1, len(stages)), axis=0), floors, strict=True
    ):
        print(f"{name:24}{1e3 * took:10.2f}{1e3 * floor:10.2f}")


if __name__ == "__main__":
    main()
