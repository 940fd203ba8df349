"""A model with no sensor settings, on other sensors and on spoiled scans.

DATA holds `semantickitti` and the drives that docs/model-card.md names. Across sensors, the classes
are coarse, and each counts where it has 1,000 labelled points or more.
"""

import argparse
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ause_ros import AuseMeter, Segmenter
from ause_ros.core.classes import ClassSet
from ause_ros.core.label_map import LabelMap
from ause_ros.sources.spoil import SPOILERS
from benchmarks.timing import COMMON

COARSE = {
    "vehicle": ("car", "truck", "other-vehicle"),
    "two-wheeler": ("bicycle", "motorcycle", "bicyclist", "motorcyclist"),
    "person": ("person",),
    "road": ("road", "parking"),
    "sidewalk": ("sidewalk",),
    "terrain": ("terrain",),
    "vegetation": ("vegetation", "trunk"),
    "manmade": ("building", "fence", "pole", "traffic-sign"),
}
COARSE_MCD = {**COARSE, "terrain": (), "vegetation": ("vegetation", "trunk", "terrain")}
SEQUENCE_08 = "semantickitti/sequences/08"
VALIDATION = (SEQUENCE_08, "kitti360-b", "nuscenes-0001", "mcd-b")
LEAST_POINTS = 1000
# m. Nearer labels are on points with no return, or on the vehicle that carries the sensor.
NEAREST = {"nuscenes": 2.2, "mcd": 0.01}
Labelled = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Scores:
    iou: dict[str, float]
    ause: float  # predictive, over the same classes
    accuracy: float  # of the points that were seen
    confidence: float
    ece: float

    def __str__(self) -> str:
        by_class = ", ".join(f"{name} {iou:.2f}" for name, iou in self.iou.items())
        figures = np.mean(list(self.iou.values())), self.ause, self.accuracy, self.confidence, self.ece
        return "".join(f"{figure:11.3f}" for figure in figures) + f"  {by_class}"


def labelled_scans(folders: Iterable[Path], every: int = 1) -> Iterator[Labelled]:
    """(N, 4) points and their (N,) raw ids."""
    for folder in folders:
        for file in sorted(folder.glob("velodyne/*.bin"))[::every]:
            labels = np.fromfile(folder / "labels" / f"{file.stem}.label", np.uint32) & 0xFFFF
            yield np.fromfile(file, np.float32).reshape(-1, 4), labels


def score(
    segmenter: Segmenter,
    scans: Iterable[Labelled],
    data_set: str,
    groups: Mapping[str, tuple[str, ...]],
    only: Iterable[str] = (),
) -> Scores:
    """Over `groups` of the model's classes. A point is right if it has its label's group.

    The means are over the groups in `only`, or else over those with enough points.
    """
    classes = segmenter.classes
    label_map = LabelMap.of(classes, "" if data_set == "semantickitti" else f"{data_set}-as-semantickitti")
    group_of_class = _group_numbers(classes, groups)
    group_of_label = group_of_class[label_map.allowed.argmax(axis=1)]
    meter, labelled, bins = AuseMeter(len(groups) + 1), np.zeros(len(groups) + 1), np.zeros((3, 15))
    for points, ids in scans:
        result, label = segmenter(points), label_map.labels.indices(ids)
        label[np.linalg.norm(points[:, :3], axis=1) < NEAREST.get(data_set, 0)] = 0
        truth, predicted = group_of_label[label], group_of_class[classes.indices(result.label)]
        meter.update(truth, predicted, result.predictive)
        labelled += np.bincount(truth, minlength=len(labelled))
        seen = (truth > 0) & (result.confidence > 0)
        level = np.minimum(result.confidence[seen] * 15, 14).astype(int)
        bins += [
            np.bincount(level, w, 15) for w in (None, (truth == predicted)[seen], result.confidence[seen])
        ]
    scores, enough = meter.compute(), np.flatnonzero(labelled[1:] >= LEAST_POINTS) + 1
    counted = [list(groups).index(name) + 1 for name in only] or list(enough)
    points_seen, right, confidence = bins.sum(axis=1)
    return Scores(
        {list(groups)[c - 1]: scores.iou[c] for c in counted},
        float(np.nanmean(scores.ause[counted])),
        right / points_seen,
        confidence / points_seen,
        np.abs(bins[1] - bins[2]).sum() / points_seen,
    )


def score_08(segmenter: Segmenter, scans: Iterable[Labelled]) -> Scores:
    """All classes are told apart, and the means are over the ten common ones."""
    each = {name: (name,) for name in segmenter.classes.names}
    return score(segmenter, scans, "semantickitti", each, COMMON)


def _group_numbers(classes: ClassSet, groups: Mapping[str, tuple[str, ...]]) -> np.ndarray:
    numbers = np.zeros(len(classes) + 1, int)
    for number, names in enumerate(groups.values(), 1):
        numbers[[classes.index(name) for name in names]] = number
    return numbers


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("drives", nargs="*", default=VALIDATION, help="folders or patterns, under DATA")
    options.add_argument("--model")
    options.add_argument("--every", type=int, default=1, help="take only every n-th scan")
    options.add_argument("--spoiled", action="store_true", help="spoil the scans of sequence 08 too")
    arguments = options.parse_intermixed_args()
    segmenter = Segmenter.load(arguments.model)
    print(f"{'':28}" + "".join(f"{head:>11}" for head in ("mIoU", "AUSE", "accuracy", "confidence", "ECE")))
    for drive in arguments.drives:
        scans = labelled_scans(sorted(arguments.data.glob(drive)), arguments.every)
        data_set = drive.replace("/", "-").partition("-")[0]
        if data_set == "semantickitti":
            print(f"{drive:28}{score_08(segmenter, scans)}", flush=True)
        else:
            print(
                f"{drive:28}{score(segmenter, scans, data_set, COARSE_MCD if data_set == 'mcd' else COARSE)}"
            )
    for name, spoil in SPOILERS.items() if arguments.spoiled else ():
        rng, clean = np.random.default_rng(0), labelled_scans([arguments.data / SEQUENCE_08], arguments.every)
        print(f"{'08, ' + name:28}{score_08(segmenter, (spoil(*scan, rng) for scan in clean))}", flush=True)


if __name__ == "__main__":
    main()
