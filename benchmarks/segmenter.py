"""Points in to results out, at T=30 and S=10, against one plain SalsaNext pass."""

import copy
from dataclasses import replace

import numpy as np
import torch

from ause_ros import Segmenter
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.segmentation.uncertainty import Masks, draw_noise, summarise
from benchmarks.timing import Table, first_scans, parser, points_of, timed


@torch.inference_mode()
def textbook(segmenter: Segmenter, points: np.ndarray) -> None:
    """The whole network, in float32, once for each pass."""
    model, device = segmenter.model, segmenter.device
    image, network = (
        torch.from_numpy(segmenter.projection(points).image)[None].to(device),
        model.network.to(device),
    )
    outputs = [network(image, Masks(0, [t], model.dropout)) for t in range(30)]
    sigma = torch.stack([sigma for _, sigma in outputs]).mean(dim=0)[0].flatten(1).T
    noise = torch.from_numpy(draw_noise(0, 10, len(model.classes))).to(device)
    summarise((logits[0].flatten(1).T for logits, _ in outputs), sigma, noise).cpu()


def full_salsanext() -> Model:
    """Random weights take as long as trained ones."""
    torch.manual_seed(0)
    model = replace(Model.load(), architecture="salsanext", options={})
    model.network.eval().scale_logits(20)
    return model


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--salsanext", action="store_true", help="time full SalsaNext too; it takes a minute"
    )
    arguments = options.parse_args()
    scans, table = [points_of(scan) for scan in first_scans(arguments.sequence)], Table()
    default = Segmenter.load(device="cpu")
    tuned = table.row(f"default model, {default.describe()['precision']}", timed(default, scans, 100))
    for stage in "project", "sample", "unproject":
        table.row(f"  {stage}", np.array([default(points).seconds[stage] for points in scans]))
    table.row("default model, float32", timed(Segmenter.load(device="cpu", precision="float32"), scans, 30))
    plain = timed(lambda points: textbook(default, points), scans, 1, warm_up=0)
    table.row("default model, textbook loop", plain, f"{plain[0] / tuned:.0f} times the first row")

    jitter = np.random.default_rng(0).normal(0, 0.02, (1_200_000, 4)) * (1, 1, 1, 0)
    for points in scans[0][::123], (np.resize(np.vstack(scans), (1_200_000, 4)) + jitter).astype(np.float32):
        table.row(f"{len(points):,} points", timed(default, [points], 10))
    for height, width in (16, 512), (128, 2048):
        model = copy.copy(default.model)
        model.projection = replace(model.projection, height=height, width=width)
        table.row(f"{height}x{width}", timed(Segmenter(model, default.settings), scans, 10))

    if arguments.salsanext:
        full = Segmenter(full_salsanext(), SegmenterSettings(device="cpu"))
        tuned = table.row("full SalsaNext", timed(full, scans, 2, warm_up=1))
        plain = timed(lambda points: textbook(full, points), scans, 1, warm_up=0)
        table.row("full SalsaNext, textbook loop", plain, f"{plain[0] / tuned:.1f} times the row above")


if __name__ == "__main__":
    main()
