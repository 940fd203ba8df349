"""What sampling gains over one plain softmax, and whether riders that were never trained on are found.

DATA is as for `benchmarks.sensors`. Unknown objects are SemanticKITTI's other-structure and
other-object, which no model of its 19 classes is trained on.
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from ause_ros import Segmenter
from ause_ros.training.boxes import BOX_FILE, Boxes
from ause_ros.training.recipe import Recipe
from benchmarks.sensors import COARSE, SEQUENCE_08, Labelled, labelled_scans, score_08

UNKNOWN_IDS = (52, 99)
RIDERS = (*COARSE["person"], *COARSE["two-wheeler"])


def plain_softmax(segmenter: Segmenter) -> Segmenter:
    """The same weights and temperature, with no dropout and no σ."""
    model = copy.copy(segmenter.model)
    model.dropout = 0.0
    return Segmenter(model, replace(segmenter.settings, logit_samples=0))


def unknown_objects(segmenter: Segmenter, scans: list[Labelled], measure: str) -> tuple[float, float]:
    """The AUROC of unknown against labelled points, and the false alarms at 95% recall."""
    scores = np.concatenate([getattr(segmenter(points), measure) for points, _ in scans])
    ids = np.concatenate([labels for _, labels in scans])
    unknown, known = scores[np.isin(ids, UNKNOWN_IDS)], scores[segmenter.classes.indices(ids) > 0]
    auroc = mannwhitneyu(unknown, known).statistic / len(unknown) / len(known)
    return float(auroc), float(np.mean(known >= np.quantile(unknown, 0.05)))


def riders_found(segmenter: Segmenter, folder: Path) -> dict[str, tuple[int, int]]:
    """By kind of box, the points that get a person or two-wheeler class, and all points.

    The scans are those that the bundled recipe leaves out.
    """
    (left_out,) = (
        source.leave_out for source in Recipe.load("bundled").sources if source.path == folder.name
    )
    boxes, classes = Boxes(folder / BOX_FILE, segmenter.classes), segmenter.classes
    labels, found = [], []
    for file in sorted(folder.glob("velodyne/*.bin"))[slice(*left_out)]:
        points = np.fromfile(file, np.float32).reshape(-1, 4)
        labels.append(boxes.labels(file.stem, points.T[:3]))
        found.append(np.isin(classes.indices(segmenter(points).label), [classes.index(n) for n in RIDERS]))
    label, rider = np.concatenate(labels), np.concatenate(found)
    inside = {name: label == boxes.names.index(name) + 1 for name in ("Cyclist", "Pedestrian")}
    return {name: (int(rider[own].sum()), int(own.sum())) for name, own in inside.items()}


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--model")
    arguments = options.parse_args()
    sampled, scans = Segmenter.load(arguments.model), list(labelled_scans([arguments.data / SEQUENCE_08]))
    for name, segmenter, measure in (
        ("sampled", sampled, "model"),
        ("softmax", plain_softmax(sampled), "predictive"),
    ):
        scores, (auroc, alarms) = score_08(segmenter, scans), unknown_objects(segmenter, scans, measure)
        print(
            f"{name}: AUSE {scores.ause:.3f}, ECE {scores.ece:.3f}; unknown objects by {measure} "
            f"uncertainty: AUROC {auroc:.3f}, {alarms:.0%} false alarms at 95% recall"
        )
    for name, (found, points) in riders_found(sampled, arguments.data / "kitti-boxes").items():
        print(f"{name}: {found / points:.0%} of {points} points")


if __name__ == "__main__":
    main()
