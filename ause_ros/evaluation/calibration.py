"""Calibrating a model on labelled scans: its temperature, and the thresholds of its promise."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.heap import trim_heap
from ause_ros.core.model_file import Promise
from ause_ros.core.scan import Fault
from ause_ros.evaluation.offline import described, segmented
from ause_ros.evaluation.places import Place, Places
from ause_ros.evaluation.predictions import PredictionReader
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings, Region
from ause_ros.evaluation.workers import Task, default_workers, each_scan
from ause_ros.metrics.calibration import (
    TEMPERATURES,
    Sample,
    Trust,
    choose_points,
    fit_temperature,
    fit_threshold,
)
from ause_ros.metrics.points import ScoredPoints
from ause_ros.sources.playlist import ScanRange

if TYPE_CHECKING:
    from ause_ros.segmentation.segmenter import Segmenter

SAMPLE_POINTS = 400_000  # from all scans together, so that memory does not grow with the drive
MAX_SHARE = 1 / 16  # of a scan's points: at every temperature, they then cost less than the scan at one


@dataclass(frozen=True)
class Evidence:
    """What a calibration is fitted to: a sample of each labelled scan, in order."""

    samples: list[Sample]
    places: list[Place]
    result: Result  # it scores nothing, but has the merged classes, the counts of scans and the warnings


@dataclass(frozen=True)
class Calibration:
    target: float
    temperature: float
    classes: dict[str, Trust]  # by the names that the labels tell apart
    scans: int
    stretches: int
    ece_before: float
    ece_after: float
    trusted: float  # the share of the labelled points that the network saw

    def promise(self, merged: ClassSet, segmenter: "Segmenter") -> Promise:
        """Classes that the labels did not tell apart share a threshold, and are promised as one class."""
        thresholds = {
            name: trust.threshold
            for group, trust in self.classes.items()
            for name in merged.covers.get(group, (group,))
            if trust.threshold is not None
        }
        sampling = {name: getattr(segmenter.settings, name) for name in ("mc_samples", "logit_samples")}
        covers = {name: list(finer) for name, finer in merged.covers.items()}
        return Promise(self.target, thresholds, evidence={**asdict(self), **sampling, "covers": covers})


def gather(
    playlist: list[ScanRange],
    settings: EvaluationSettings,
    segmenter: "Segmenter",
    advance: Callable[[int], None] = lambda _: None,
) -> Evidence:
    """Segment a sample of every labelled scan at each of `TEMPERATURES`. Ctrl-C passes through."""
    read = PredictionReader(replace(settings, roi=Region()), segmenter.classes)  # a promise has no region
    result = Result.empty(read.classes, settings)
    quota = SAMPLE_POINTS // sum(len(part) for part in playlist if part.source.labelled) + 1
    found: dict[tuple[str, int], tuple[Sample, Place]] = {}
    checked: set[str] = set()

    def work(_: int, task: Task | Fault) -> None:
        if isinstance(task, Fault):
            result.skip(task.name, task.reason)
            return
        scan = task.info
        if not result.ledger.arrive(scan.key) or task.scan.labels is None:
            return
        try:
            if scan.source not in checked:  # the checks of the input need a whole segmentation
                segmented(task, segmenter, result)
                checked.add(scan.source)
            found[scan.source, scan.number] = _sample(task, read, segmenter, quota)
            result.ledger.claim(scan.key, 0)
            trim_heap(len(found))
        except InputError as error:
            result.skip(scan.name, str(error), scan.key)

    if each_scan(playlist, segmenter, work, advance, default_workers()):
        raise KeyboardInterrupt
    used = [found[key] for key in sorted(found) if len(found[key][0].truth)]
    return Evidence([sample for sample, _ in used], [place for _, place in used], described(result, playlist))


def calibrate(evidence: Evidence, target: float, before: float) -> Calibration:
    """`target` is the precision to promise, and `before` is the model's present temperature."""
    if not evidence.samples:
        faults = sorted(evidence.result.faults)
        cause = "{}: {}".format(*faults[0]) if faults else "no scan has a labelled point that the model saw"
        raise InputError(f"there is nothing to calibrate on; {cause}")
    sample, scans = Sample.joined(evidence.samples), len(evidence.samples)
    stretch = Places(evidence.places).stretches().repeat([len(part.truth) for part in evidence.samples])
    temperature = fit_temperature(sample)
    found = sample.at(temperature)
    classes = {
        name: fit_threshold(found, stretch, index, target, scans)
        for index, name in enumerate(evidence.result.classes.names, 1)
    }
    trusted = sum(trust.points * (trust.share or 0) for trust in classes.values()) / found.weight.sum(
        dtype=float
    )
    errors = sample.at(before).ece(), found.ece()
    return Calibration(target, temperature, classes, scans, int(stretch.max()) + 1, *errors, float(trusted))


def _sample(task: Task, read: PredictionReader, segmenter: "Segmenter", quota: int) -> tuple[Sample, Place]:
    cloud, labels = task.scan.points, task.scan.labels
    assert labels is not None
    assert task.points is not None
    nothing = np.zeros(len(cloud), np.uint8)
    points = ScoredPoints(np.stack(cloud.xyz()), nothing, nothing, {}, None)
    truth = read.labelled(points, cloud.with_fields(), labels, task.scan.transforms).truth[: len(cloud)]
    count = min(quota, int(MAX_SHARE * len(cloud)) + 1)
    chosen, weight = choose_points(truth, count, np.random.default_rng(task.info.key))
    results = segmenter.at_temperatures(task.points, TEMPERATURES.tolist(), chosen)
    sample = Sample(
        weight,
        truth[chosen],
        np.stack([read.classes.indices(result.label) for result in results]),
        np.stack([result.confidence for result in results]),
        np.stack([result.predictive for result in results]),
    )
    return sample[sample.confidence[0] > 0], Place.of(task.info, points.xyz)
