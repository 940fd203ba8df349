"""A survey's estimated accuracy on clean and spoiled drives, and its episodes on drives with planted faults.

Each DRIVE is a labelled sequence folder whose name begins with kitti360, nuscenes or mcd.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ause_ros import Segmenter
from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import XYZ, Cloud
from ause_ros.core.scan import Scan, Source
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.evaluation.survey.run import Survey, survey
from ause_ros.sources.playlist import scan_ranges
from ause_ros.sources.spoil import SPOILERS, fog
from benchmarks.sensors import COARSE, COARSE_MCD, Labelled, labelled_scans, score

UNLABELLED = {"kitti360": 0, "nuscenes": 0, "mcd": 11}
EPISODE = 5  # scans
Fault = Callable[[np.ndarray], np.ndarray]


@dataclass
class Held(Source):
    """(N, 4) points in memory, as a source with no labels and no poses."""

    scans: list[np.ndarray]
    name: str = "held"
    labelled: bool = False
    recorded: bool = False
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.scans)

    def read(self, start: int = 0, stop: int | None = None) -> Iterator[Scan]:
        for number in range(len(self))[start:stop]:
            fields = dict(zip((*XYZ, "intensity"), self.scans[number].T, strict=True))
            yield Scan(str(number), Cloud(fields, (number + 1) * 10**8, "lidar"), None)


def beams(points: np.ndarray, data_set: str) -> np.ndarray:
    """Each point's beam, from the order in which the data set lists its points."""
    if data_set == "nuscenes":
        return np.arange(len(points)) % 32
    if data_set == "mcd":
        return np.arange(len(points)) // 1024
    turn = np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi)
    return np.cumsum(np.diff(turn, prepend=0) < -np.pi)


def faults(data_set: str, rng: np.random.Generator) -> dict[str, Fault]:
    """By the kind of drift that should find it: fog, a random sector of 30 degrees, and one random beam."""
    start, beam = rng.uniform(0, 360), rng.integers(1, 31 if data_set == "nuscenes" else 63)
    return {
        "haze": lambda p: fog(p, np.zeros(len(p)), rng)[0],
        "azimuth": lambda p: p[(np.degrees(np.arctan2(p[:, 1], p[:, 0])) - start) % 360 > 30],
        "beam": lambda p: p[beams(p, data_set) != beam],
    }


def surveyed(scans: list[np.ndarray], segmenter: Segmenter) -> Survey:
    return survey(scan_ranges([Held(scans)]), EvaluationSettings(), segmenter)


def spoiled(scans: list[Labelled], how: str, data_set: str) -> Iterator[Labelled]:
    rng = np.random.default_rng(0)
    for points, ids in scans:
        if how == "every fourth beam":
            kept = beams(points, data_set) % 4 == 0
            yield points[kept], ids[kept]
        else:
            changed, shifted = SPOILERS[how](points, ids + 1, rng)  # 0 is a class in some data sets
            changed[~points[:, :3].any(axis=1)] = 0  # no return stays no return
            yield changed, np.where(shifted > 0, shifted - 1, UNLABELLED[data_set])


def estimates(scans: list[Labelled], data_set: str, segmenter: Segmenter) -> None:
    for how in "clean", *SPOILERS:
        own = scans if how == "clean" else list(spoiled(scans, how, data_set))
        true = score(segmenter, own, data_set, COARSE_MCD if data_set == "mcd" else COARSE).accuracy
        estimate = (
            surveyed([points for points, _ in own], segmenter).result.timeline.total().estimated_accuracy
        )
        assert estimate is not None
        print(
            f"  {how:18} true {true:.3f}, estimated {estimate:.3f}, error {estimate - true:+.3f}", flush=True
        )


def planted(scans: list[np.ndarray], data_set: str, segmenter: Segmenter, seed: int) -> tuple[list[str], int]:
    """The planted kinds that were found to within a scan, and the number of other episodes."""
    rng, scans, third = np.random.default_rng(seed), list(scans), len(scans) // 3
    wanted = {}
    for part, (kind, fault) in zip(rng.permutation(3), faults(data_set, rng).items(), strict=True):
        wanted[kind] = first = part * third + rng.integers(1, third - EPISODE)
        scans[first : first + EPISODE] = map(fault, scans[first : first + EPISODE])
    episodes = surveyed(scans, segmenter).episodes
    found = [
        kind
        for kind, first in wanted.items()
        for episode in episodes
        if kind in episode.drift
        and abs(episode.whole.first.position - first) <= 1
        and abs(episode.whole.last.position - (first + EPISODE - 1)) <= 1
    ]
    return found, len(episodes) - len(found)


def unknown(drive: list[Labelled], data_set: str, found: Survey) -> str:
    """How many of the listed objects are mostly of ids that stand for none of the model's classes."""
    labels = ClassSet.load(f"{data_set}-as-semantickitti")
    ids = [drive[sighting.scan.position][1][sighting.found.indices] for sighting in found.objects]
    outside = sum(np.mean(labels.indices(own) == 0) > 0.5 for own in ids)
    usual = np.mean(np.concatenate([labels.indices(own[p[:, :3].any(axis=1)]) == 0 for p, own in drive]))
    return f"{outside} of {len(ids)} are of no class, as {usual:.0%} of all points are"


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("drives", type=Path, nargs="+", metavar="DRIVE")
    options.add_argument("--model")
    options.add_argument("--every", type=int, default=1, help="estimate on only every n-th scan")
    options.add_argument("--trials", type=int, default=5, help="drives with planted faults")
    arguments = options.parse_args()
    segmenter = Segmenter.load(arguments.model)
    for drive in arguments.drives:
        data_set, scans = drive.name.partition("-")[0], list(labelled_scans([drive]))
        points = [points for points, _ in scans]
        print(drive.name)
        estimates(scans[:: arguments.every], data_set, segmenter)
        clean = surveyed(points, segmenter)
        print(f"  episodes on the clean drive: {[episode.drift for episode in clean.episodes]}")
        print(f"  unknown objects: {unknown(scans, data_set, clean)}")
        trials = [planted(points, data_set, segmenter, seed) for seed in range(arguments.trials)]
        counts = {kind: sum(kind in found for found, _ in trials) for kind in ("haze", "azimuth", "beam")}
        print(
            f"  found in {len(trials)} trials: {counts}; other episodes: {sum(other for _, other in trials)}"
        )


if __name__ == "__main__":
    main()
