"""A model out of its domain, on nuScenes scans: its scores, and whether its uncertainty rises."""

from pathlib import Path
from typing import Any

import numpy as np

from ause_ros import Segmenter
from ause_ros.core.scan import Scan
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.metrics.points import MEASURES
from ause_ros.segmentation.intensity import SensorReader
from benchmarks.timing import first_scans, parser
from tests.scenes import nuscenes_scans

NUSCENES = {"preset": "hdl32e", "height": 1.84, "min_range": 2.0}


def measure(segmenter: Segmenter, scans: list[Scan], label_classes: str) -> list[Any]:
    evaluator, read = (
        Evaluator(EvaluationSettings(label_classes=label_classes)),
        SensorReader(segmenter.settings.sensor),
    )
    means = []
    for scan in scans:
        assert scan.labels is not None
        result = segmenter(read(scan.points))
        evaluator(scan.name, result.on(scan.points), scan.labels)
        means.append([getattr(result, m)[result.confidence > 0].mean() for m in ("predictive", "model")])
    summary = evaluator.result.summary(full=False)
    labelled = [entry for entry in summary.classes.values() if entry.status == "ok"]
    overall = summary.overall
    ause = [overall.ause[m] for m in MEASURES]
    return [
        len(labelled),
        np.mean([e.iou or 0 for e in labelled]),
        overall.accuracy,
        *ause,
        overall.chance,
        overall.ece,
        *np.mean(means, axis=0),
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("data", type=Path, help="the folder that holds nuscenes/points and nuscenes/labels")
    options.add_argument("--model")
    arguments = options.parse_args()
    domains = {
        "KITTI": (first_scans(arguments.sequence), {}, ""),
        "nuScenes": (list(nuscenes_scans(arguments.data)), NUSCENES, "nuscenes-as-semantickitti"),
    }
    heads = "classes", "their IoU", "accuracy", *MEASURES, "chance", "ECE", "mean pred.", "mean model"
    print(f"{'':16}" + "".join(f"{head:>11}" for head in heads))
    for name, (scans, sensor, classes) in domains.items():
        segmenters = (Segmenter.load(arguments.model, seed=seed, sensor=sensor) for seed in range(5))
        by_seed = np.array([measure(segmenter, scans, classes) for segmenter in segmenters])
        for row, values in (name, by_seed.mean(axis=0)), ("  seeds' range", np.ptp(by_seed, axis=0)):
            print(f"{row:16}" + "".join(f"{value:11.3f}" for value in values))


if __name__ == "__main__":
    main()
