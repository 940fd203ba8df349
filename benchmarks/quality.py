"""A model's figures over the ten common classes, as the mean of five seeds, and against T and S."""

from dataclasses import replace

import numpy as np

from ause_ros import Segmenter
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.metrics.figures import Figures
from ause_ros.metrics.points import MEASURES
from ause_ros.sources.playlist import playlist
from ause_ros.sources.settings import Purpose, SourceSettings
from benchmarks.timing import COMMON, parser


def figures(entry: Figures) -> np.ndarray:
    return np.array([entry.iou, *(entry.ause[m] for m in MEASURES), entry.chance, entry.ece], float)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model")
    options.add_argument("--sequences", type=int, nargs="*", default=[], help="of a data set root")
    options.add_argument("--sweep", action="store_true", help="T of 1, 5, 10 and 30, and S of 0 and 10")
    arguments = options.parse_args()
    run, loaded = (
        playlist([arguments.sequence], SourceSettings(sequences=tuple(arguments.sequences)), Purpose()),
        Segmenter.load(arguments.model),
    )
    print(f"{'':16}" + "".join(f"{head:>11}" for head in ("IoU", *MEASURES, "chance", "ECE")))

    def show(name: str, values: np.ndarray) -> None:
        print(f"{name:16}" + "".join(f"{value:11.3f}" for value in values))

    for passes, samples in [(30, 10), *[(1, 10), (5, 10), (10, 10), (30, 0)] * arguments.sweep]:
        settings = [
            replace(loaded.settings, seed=s, mc_samples=passes, logit_samples=samples) for s in range(5)
        ]
        summaries = [
            evaluate(run, EvaluationSettings(), Segmenter(loaded.model, s)).summary() for s in settings
        ]
        for name in loaded.classes.names if (passes, samples) == (30, 10) else ():
            show(name, np.mean([figures(summary.classes[name]) for summary in summaries], axis=0))
        by_seed = np.array([[figures(s.classes[name]) for name in COMMON] for s in summaries]).mean(axis=1)
        by_seed[:, -1] = [summary.overall.ece for summary in summaries]  # over all points
        show(f"T={passes} S={samples}", by_seed.mean(axis=0))
        show("  seeds' range", np.ptp(by_seed, axis=0))


if __name__ == "__main__":
    main()
