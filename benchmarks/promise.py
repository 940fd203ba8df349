"""Whether a promise holds on unseen scans: calibrate on half of a drive, and evaluate on the rest."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from ause_ros import Segmenter
from ause_ros.evaluation.calibration import calibrate, gather
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.metrics.figures import Summary
from ause_ros.sources.playlist import ScanRange, playlist
from ause_ros.sources.settings import SourceSettings

STRETCHES = 10


def halves(drive: ScanRange, seed: int) -> tuple[list[ScanRange], list[ScanRange]]:
    """A drive's stretches, split at random."""
    parts = drive.split(-(-len(drive) // STRETCHES))
    order = np.random.default_rng(seed).permutation(len(parts))
    first, second = ([parts[at] for at in sorted(half)] for half in np.array_split(order, 2))
    return first, second


def held_out(
    drive: ScanRange, settings: EvaluationSettings, plain: Segmenter, target: float, seed: int
) -> Summary:
    fitted, rest = halves(drive, seed)
    evidence = gather(fitted, settings, plain)
    found = calibrate(evidence, target, plain.model.temperature)
    model = plain.model.calibrated(found.temperature, found.promise(evidence.result.classes, plain))
    return evaluate(rest, settings, Segmenter(model, plain.settings)).summary(full=False)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("drive", type=Path, help="a labelled source")
    options.add_argument("--label-classes", default="")
    options.add_argument("--model")
    options.add_argument("--target", type=float, default=0.95)
    options.add_argument("--splits", type=int, default=20)
    arguments = options.parse_args()
    settings = replace(EvaluationSettings(), label_classes=arguments.label_classes)
    (drive,) = playlist([arguments.drive], SourceSettings(), purpose(settings, scoring=False))
    segmenter, rows = Segmenter.load(arguments.model), []
    print(f"ECE before: {evaluate([drive], settings, segmenter).summary(full=False).overall.ece:.3f}")
    print("split  precision  trusted    ECE  classes  broken")
    for seed in range(arguments.splits):
        summary = held_out(drive, settings, segmenter, arguments.target, seed)
        overall = summary.overall.trusted
        assert overall is not None
        classes = sum(
            bool(figures.trusted and figures.trusted.points) for figures in summary.classes.values()
        )
        broken = summary.broken_promises()
        row = overall.precision or 0, overall.share or 0, summary.overall.ece or 0
        rows.append([*row, classes, len(broken)])
        print(
            f"{seed:5} {row[0]:10.3f} {row[1]:8.3f} {row[2]:6.3f} {classes:8}  {'; '.join(broken)}",
            flush=True,
        )
    precision, share, ece, trusted_classes, broken_classes = np.array(rows, float).T
    print(
        f"precision is {arguments.target - 0.01:g} or more in {np.sum(precision >= arguments.target - 0.01)} "
        f"of {len(rows)} splits, {precision.mean():.3f} on average and {precision.min():.3f} at worst\n"
        f"trusted {share.mean():.3f}, ECE {ece.mean():.3f}; "
        f"{broken_classes.sum():.0f} of {trusted_classes.sum():.0f} promises for a class were broken"
    )


if __name__ == "__main__":
    main()
