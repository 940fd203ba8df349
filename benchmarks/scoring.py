"""The meters, the monitor's work for a scan, and `ause evaluate`, against one plain pass."""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from rclpy.serialization import serialize_message

from ause_ros import AuseMeter, Segmenter
from ause_ros.core.cloud import Cloud
from ause_ros.core.memory import keep_freed_memory
from ause_ros.core.scan import Scan
from ause_ros.core.stamps import PERIOD
from ause_ros.display.monitor import MonitorDisplay
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.settings import EvaluationSettings, MonitorSettings, matrix_of_pose
from ause_ros.metrics.points import MEASURES
from ause_ros.report.folder import write_report
from ause_ros.ros.messages import cloud_message, marker_array
from ause_ros.sources.bag_writer import write_bag
from ause_ros.sources.playlist import playlist
from ause_ros.sources.prediction_folder import save_predictions
from ause_ros.sources.settings import Purpose, SourceSettings
from benchmarks.timing import Table, first_scans, parser, points_of, timed, truth_of

WITH_PEAK = """
import atexit, ause_ros.cli.main, benchmarks.timing
atexit.register(lambda: print(benchmarks.timing.megabytes(kind="VmHWM")))
ause_ros.cli.main.main()
"""
Columns = tuple[np.ndarray, np.ndarray, list[np.ndarray]]  # truth, predicted, three uncertainties


def by_sorting(scans: list[Columns]) -> list[float]:
    """Per-class AUSE the usual way, which has to keep every point."""
    truth, predicted = (np.concatenate([scan[column] for scan in scans]) for column in (0, 1))
    areas = []
    for measure in range(3):
        uncertainty = np.concatenate([scan[2][measure] for scan in scans])
        for c in range(1, 20):
            own = np.flatnonzero((truth != 0) & ((truth == c) | (predicted == c)))
            right = (truth[own] == predicted[own])[uncertainty[own].argsort()].cumsum()
            k = np.arange(1, len(own) + 1)
            areas += [float(np.mean((np.minimum(k, right[-1]) - right) / k))] if len(own) else []
    return areas


def meters(table: Table, scans: list[Columns]) -> None:
    three = [AuseMeter(20) for _ in MEASURES]

    def update(scan: Columns) -> None:
        for meter, uncertainty in zip(three, scan[2], strict=True):
            meter.update(scan[0], scan[1], uncertainty)

    table.row("AuseMeter.update, three measures", timed(update, scans, 200))
    for number in 10, 500:
        many = (scans * number)[:number]
        streaming = timed(update, many, number).sum() + timed(AuseMeter.compute, three, 3).sum()
        table.row(
            f"{number} scans, streaming",
            np.array([streaming]),
            f"holds {3 * three[0].counts.nbytes / 1e6:.0f} MB",
        )
        kept = sum(len(scan[0]) for scan in many) * (1 + 1 + 3 * 4)
        table.row(
            f"{number} scans, by sorting",
            timed(by_sorting, [many], 1, warm_up=0),
            f"holds {kept / 1e6:.0f} MB",
        )


def monitor(table: Table, scans: list[Scan], predictions: list[Cloud]) -> None:
    rng, ids, stamps = (
        np.random.default_rng(0),
        Segmenter.load().classes.id_of_index[1:],
        count(PERIOD, PERIOD),
    )
    zero = {f"{m}_uncertainty": np.zeros(1, np.float32) for m in MEASURES}

    def sure(cloud: Cloud, label: np.ndarray) -> Cloud:
        fields = {name: np.repeat(value, len(cloud)) for name, value in zero.items()}
        return replace(cloud, fields={**cloud.fields, **fields, "label": label.astype(np.uint16)})

    def shuffled(cloud: Cloud) -> Cloud:
        order = rng.permutation(len(cloud))
        return replace(cloud, fields={name: column[order] for name, column in cloud.fields.items()})

    cases = {
        "every point wrong": [sure(p, np.full(len(p), 32)) for p in predictions],
        "every point a random class": [sure(p, rng.choice(ids, len(p))) for p in predictions],
        "points in another order": list(map(shuffled, predictions)),
        "real predictions": predictions,
        "real predictions, with poses": predictions,
    }
    for name, clouds in cases.items():
        live = LiveEvaluation(MonitorSettings())
        display = MonitorDisplay(live)

        def work(
            pair: tuple[object, object],
            live: LiveEvaluation = live,
            display: MonitorDisplay = display,
            posed: bool = name.endswith("poses"),
        ) -> None:
            stamp = next(stamps)
            labels, predicted = (replace(Cloud.from_message(message), stamp=stamp) for message in pair)
            if posed:  # a metre a scan
                live.transforms.add(
                    "map", labels.frame, matrix_of_pose((stamp / PERIOD, 0, 0, 0, 0, 0)), stamp
                )
            live.add_labels(labels)
            live.add_predictions(predicted)
            serialize_message(marker_array(display.confident_errors()))

        pairs = [
            (cloud_message(s.labels), cloud_message(c))
            for s, c in zip(scans, clouds, strict=True)
            if s.labels
        ]
        table.row(f"monitor, a scan: {name}", timed(work, pairs, 150))
    table.row(
        "monitor, once a second: figures",
        timed(lambda _: (live.result.summary(full=False), live.recent()), [0], 5),
    )
    display.refresh()
    table.row("monitor, once a second: curves", timed(lambda _: display.curves(), [0], 10))
    with tempfile.TemporaryDirectory() as out:
        table.row(
            "writing the report", timed(lambda folder: write_report(live.result, folder), [Path(out)], 3)
        )


def offline(
    table: Table, sequence: Path, scans: list[Scan], predictions: list[Cloud], segmenter: Segmenter
) -> None:
    def seconds_a_scan(path: Path, model: Segmenter | None, **source: str) -> np.ndarray:
        ranges = playlist([path], SourceSettings().updated(source), Purpose(scoring=True))
        return timed(lambda _: evaluate(ranges, EvaluationSettings(), model), [0], 1, warm_up=0) / len(
            ranges[0]
        )

    with tempfile.TemporaryDirectory() as scratch:
        saved, names = Path(scratch), [scan.name for scan in scans]
        for name, cloud in zip(names, predictions, strict=True):
            save_predictions(cloud, saved, name)
        short, long = (linked(sequence, saved, names * times) for times in (10, 100))
        points = list(map(points_of, scans))  # the two take turns, since a shared machine's speed wanders
        rounds = np.array(
            [[timed(segmenter, points, 50).mean(), *seconds_a_scan(short, segmenter)] for _ in range(5)]
        )
        share = table.row("bare segmenter", rounds[:, 0]) / np.median(rounds[:, 1])
        table.row("evaluate with the model, a scan", rounds[:, 1], f"{share:.0%} of the bare rate")
        seconds = seconds_a_scan(long, None, predictions=str(long))
        table.row("evaluate recorded on disk, a scan", seconds, f"{1 / seconds[0]:.0f} scans a second")
        for folder in short, long:
            command(table, folder)
        (recorded,) = playlist([short], SourceSettings(predictions=str(short)), Purpose(scoring=True))
        write_bag((scan for scan in recorded if isinstance(scan, Scan)), saved / "bag")
        seconds = seconds_a_scan(saved / "bag", None)
        table.row("evaluate recorded in a bag, a scan", seconds, f"{1 / seconds[0]:.0f} scans a second")


def linked(sequence: Path, predictions: Path, names: list[str]) -> Path:
    """A sequence of links to these scans and their predictions. Each has a stamp of its own."""
    folder = predictions / str(len(names))
    leaves = {
        sequence.resolve() / "velodyne": "bin",
        sequence.resolve() / "labels": "label",
        predictions / "predictions": "label",
        predictions / "uncertainty": "npy",
    }
    for leaf, suffix in leaves.items():
        (folder / leaf.name).mkdir(parents=True)
        for number, name in enumerate(names):
            (folder / leaf.name / f"{number:06}.{suffix}").symlink_to(leaf / f"{name}.{suffix}")
    return folder


def command(table: Table, folder: Path) -> None:
    """`ause evaluate` in a process of its own, on a `linked` sequence."""
    arguments = "evaluate", folder, "--predictions", folder, "--out", folder / "out"
    start = time.perf_counter()
    peak = float(subprocess.check_output([sys.executable, "-c", WITH_PEAK, *arguments]).split()[-1])
    seconds = np.array([time.perf_counter() - start])
    table.row(f"ause evaluate, {folder.name} recorded scans", seconds, f"peak {peak:.0f} MB")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--monitor", action="store_true", help="measure only the monitor")
    arguments = options.parse_args()
    sequence, table = arguments.sequence, Table()
    keep_freed_memory()  # as the nodes and commands do
    scans, segmenter = first_scans(sequence), Segmenter.load(device="cpu")
    results, indices = [segmenter(points_of(scan)) for scan in scans], segmenter.classes.indices
    predictions = [result.on(scan.points) for scan, result in zip(scans, results, strict=True)]
    monitor(table, scans, predictions)
    if arguments.monitor:
        return
    offline(table, sequence, scans, predictions, segmenter)
    pairs = zip(scans, results, strict=True)
    meters(
        table, [(indices(truth_of(s)), indices(r.label), [r.predictive, r.model, r.data]) for s, r in pairs]
    )


if __name__ == "__main__":
    main()
