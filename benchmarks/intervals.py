"""How often the 95% intervals hold the true IoU, AUSE and skill, on simulated drives."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from ause_ros.metrics.ause import AuseMeter
from ause_ros.metrics.intervals import Replicates, change
from ause_ros.metrics.points import ScanInfo, ScoredPoints
from ause_ros.metrics.stretches import StretchCounts

NAMES = ("road", "car", "pole")
SHARES = np.log([0.7, 0.25, 0.05])
METRICS = ("iou", "ause", "skill")


@dataclass(frozen=True)
class Drive:
    """Streets differ in their mix of classes, in how uncertain the model is, and in how often it errs."""

    scans: int
    memory: float  # scans after which a street has changed: the correlation has fallen to 1/e
    points: int = 400

    def simulate(self, seed: int) -> Iterator[ScoredPoints]:
        rng, keep = np.random.default_rng(seed), np.exp(-1 / self.memory)
        shocks = rng.normal(size=(self.scans, 3, len(NAMES)))
        shocks[1:] *= np.sqrt(1 - keep**2)
        for mix, hardness, overconfidence in lfilter([1], [1, -keep], shocks, axis=0):
            shares = np.exp(SHARES + 0.5 * mix)
            truth = np.searchsorted(shares.cumsum() / shares.sum(), rng.random(self.points))
            level = -2.5 + 0.5 * hardness[truth] + 1.5 * rng.normal(size=self.points)
            wrong = rng.random(self.points) < expit(level + 0.6 * overconfidence[truth])
            predicted = (truth + wrong * rng.integers(1, len(NAMES), self.points)) % len(NAMES)
            classes = (predicted + 1).astype(np.uint8), (truth + 1).astype(np.uint8)
            uncertainty = {"predictive": expit(level).astype(np.float32)}
            yield ScoredPoints(np.zeros((3, self.points), np.float32), *classes, uncertainty, None)

    def replicates(self, seed: int) -> Replicates:
        counts, meter = StretchCounts(len(NAMES), ("predictive",)), AuseMeter(len(NAMES), None)
        for number, points in enumerate(self.simulate(seed)):
            counts.add(ScanInfo(str(number), stamp=seed * 10**12 + number * 10**8), points)
            meter.update(points.truth - 1, points.predicted - 1, points.uncertainty["predictive"])
        return Replicates.of(counts, NAMES, {"predictive": meter.compute()})


def true_figures(scans: int = 20_000) -> dict[tuple[str, ...], np.ndarray]:
    """`METRICS` of each class and of their mean, over a great many independent streets."""
    meter = AuseMeter(len(NAMES), None)
    for points in Drive(scans, 1e-3).simulate(10**6):
        meter.update(points.truth - 1, points.predicted - 1, points.uncertainty["predictive"])
    scores = meter.compute()
    figures = {(name,): np.array([getattr(scores, m)[c] for m in METRICS]) for c, name in enumerate(NAMES)}
    mean = scores.iou.mean(), scores.ause.mean(), 1 - scores.ause.mean() / scores.chance.mean()
    return dict([*figures.items(), (NAMES, np.array(mean))])


def coverage(runs: list[Replicates], truth: dict[tuple[str, ...], np.ndarray]) -> np.ndarray:
    """For each of `METRICS`, the share of the intervals that hold the true value."""
    held = []
    for run in runs:
        for names, values in truth.items():
            found = run.interval(names, ["predictive"], names)
            ranges = found.iou, found.ause["predictive"], found.skill["predictive"]
            held.append([r is not None and r[0] <= x <= r[1] for r, x in zip(ranges, values, strict=True)])
    return np.mean(held, axis=0)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--drives", type=int, default=200)
    drives, truth = options.parse_args().drives, true_figures()
    print(f"{'scans':>6} {'memory':>7} {'IoU':>6} {'AUSE':>6} {'skill':>6}  false changes between drives")
    for drive in Drive(50, 0.5), Drive(50, 3), Drive(200, 5), Drive(200, 15), Drive(50, 25):
        runs = [drive.replicates(seed) for seed in range(drives)]
        changes = [change(a, b, NAMES, m) for a, b in pairwise(runs) for m in METRICS]
        false = np.mean([found is not None and found.beyond_noise for found in changes])
        shares = " ".join(f"{share:6.3f}" for share in coverage(runs, truth))
        print(f"{drive.scans:6} {drive.memory:7} {shares}  {false:.3f}", flush=True)


if __name__ == "__main__":
    main()
