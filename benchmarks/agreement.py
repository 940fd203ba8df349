"""How far the tuned backend is from the float32 definition, and how much the seed moves each kind of mask."""

import copy

import numpy as np

from ause_ros import AuseMeter, Segmenter
from ause_ros.core.classes import ClassSet
from ause_ros.core.scan import Scan
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.result import Segmentation
from ause_ros.segmentation.settings import SegmenterSettings
from benchmarks.timing import first_scans, parser, points_of, truth_of

MEASURES = ("predictive", "model", "data")
MIN_POINTS = 1000  # of a class, for its AUSE to be compared
SEEDS = 8


def joined(results: list[Segmentation], name: str) -> np.ndarray:
    return np.concatenate([getattr(result, name) for result in results])


def figures(classes: ClassSet, scans: list[Scan], results: list[Segmentation]) -> np.ndarray:
    """By class: IoU, and then the AUSE of each measure."""
    truth, rows = classes.indices(np.concatenate([truth_of(scan) for scan in scans])), []
    for measure in MEASURES:
        meter = AuseMeter(len(classes) + 1, min_points=MIN_POINTS)
        meter.update(truth, classes.indices(joined(results, "label")), joined(results, measure))
        rows.append(meter.compute())
    return np.stack([rows[0].iou, *(scores.ause for scores in rows)])


def against_the_definition(model: Model, scans: list[Scan]) -> None:
    definition = Segmenter(model, SegmenterSettings(precision="float32"), plain=True)
    expected = [definition(points_of(scan)) for scan in scans]
    for precision in "auto", "float32":
        segmenter = Segmenter(model, SegmenterSettings(precision=precision))
        found = [segmenter(points_of(scan)) for scan in scans]
        same = np.mean(joined(found, "label") == joined(expected, "label"))
        errors = np.abs([joined(found, name) - joined(expected, name) for name in ("confidence", *MEASURES)])
        gaps = np.abs(figures(model.classes, scans, found) - figures(model.classes, scans, expected))
        print(f"precision {precision}: {same:.4%} of the labels agree")
        print(f"  values differ by {errors.mean():.1e} on average, and by {errors.max():.1e} at most")
        print(
            f"  a class's IoU by {np.nanmax(gaps[0]):.1e} at most, and its AUSEs by {np.nanmax(gaps[1:]):.1e}"
        )


def between_seeds(model: Model, points: np.ndarray) -> None:
    for balanced in False, True:
        variant = copy.copy(model)
        variant.balanced_masks = balanced
        results = [Segmenter(variant, SegmenterSettings(seed=seed))(points) for seed in range(SEEDS)]
        seen, deviations = results[0].confidence > 0, {}
        for measure in "predictive", "model":
            values = np.stack([getattr(result, measure)[seen] for result in results])
            deviations[measure] = f"{values.std(axis=0, ddof=1).mean() / values.mean():.1%}"
        print(f"{'balanced' if balanced else 'independent'} masks, deviation between seeds: {deviations}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", help="a model file; by default the bundled one")
    arguments = options.parse_args()
    model, scans = Model.load(arguments.model), first_scans(arguments.sequence)
    against_the_definition(model, scans)
    between_seeds(model, points_of(scans[0]))


if __name__ == "__main__":
    main()
