"""Evaluation of streams that are late, lossy or looping, with a recent window beside the totals."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import XYZ, Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.pairing import LABELS, SCANS
from ause_ros.core.transforms import TransformTree
from ause_ros.evaluation.drift import drift, read_baseline
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.ledger import Outcome
from ause_ros.evaluation.matching import NoOverlap
from ause_ros.evaluation.profile import Profile, ProfileFigures
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.score_warnings import score_warnings
from ause_ros.evaluation.settings import Fields, MonitorSettings
from ause_ros.evaluation.streams import Arrival, Streams
from ause_ros.evaluation.window import Window
from ause_ros.findings.finding import Finding
from ause_ros.findings.in_scan import find
from ause_ros.findings.settings import FindingSettings
from ause_ros.findings.unknown import UnknownObject, unknown_objects
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.points import MEASURES, ScanInfo, ScoredPoints
from ause_ros.metrics.timeline import ScanMeans

PROFILE_SCANS = 10  # drift is judged over these
TF_HISTORY = 30.0  # s


@dataclass(frozen=True)
class LatestScan:
    """A scan that the monitor shows."""

    scan: ScanInfo
    points: ScoredPoints
    findings: list[Finding]


class LiveEvaluation:
    """The monitor without ROS. A run lasts until a reset, or until a scan comes again changed.

    `on_run_end` is called with this object just before a run's scores are dropped.
    Feed `transforms` from TF. `classes` stands in for the class set that `settings` names.
    """

    def __init__(
        self,
        settings: MonitorSettings,
        on_run_end: Callable[["LiveEvaluation"], object] = lambda _: None,
        classes: ClassSet | None = None,
    ) -> None:
        self.settings, self._on_run_end = settings, on_run_end
        self.run, self.reason = 1, ""  # the run's number, and why it began
        self._segmenter: dict[str, Any] = {}
        self.topics: dict[str, str] = {}  # by role, for the report
        self.transforms = TransformTree(TF_HISTORY)
        self.pairer = Streams(settings.pairing.tolerance, settings.queue_megabytes * 2**20)
        self._baseline = read_baseline(settings.baseline) if settings.baseline else None
        self._classes = classes or ClassSet.load(settings.classes)
        self._begin(settings.fields)

    @property
    def result(self) -> Result:
        return self._evaluator.result

    def describe(self, segmenter: dict[str, Any]) -> None:
        """Take what the segmenter says of itself: its model, its settings and its promise."""
        if self._segmenter and segmenter != self._segmenter and self.result.ledger.arrivals:
            self.restart("the segmenter has another model or other settings")
        self._segmenter = segmenter
        self.result.describe(segmenter)

    def restart(self, reason: str) -> None:
        """End this run, and begin the next."""
        self._on_run_end(self)
        self.run, self.reason = self.run + 1, reason
        self.pairer.restart()
        self._begin(self.result.settings.fields)

    def retune(self, findings: FindingSettings) -> None:
        """Use other thresholds for the findings on show.

        A run's counts are all made under the thresholds that it began with. The next run takes these.
        """
        self.settings = replace(self.settings, findings=findings)
        if not self.result.scans:
            self._evaluator.retune(findings)
        if self.latest:
            self._show(self.latest.scan, self.latest.points)

    def add_predictions(self, cloud: Cloud) -> int | None:
        """Return the scan's stamp if its labels were waiting. An `InputError` is counted and raised."""
        self._adapt_to(cloud)
        with self.reading("predictions"):
            arrival = self._identified(cloud)
        points = self._receive(arrival)
        labels = self.pairer.add(SCANS, arrival)
        return self._score(arrival, points, labels) if labels else None

    def add_labels(self, cloud: Cloud) -> int | None:
        """Return the scan's stamp if its predictions were waiting. An `InputError` is counted and raised."""
        with self.reading("labels"):
            needed = cloud.only_labels(self.settings.fields.truth).compact()
        arrival = Arrival.of(needed)
        if (predictions := self.pairer.add(LABELS, arrival)) is None:
            return None
        with self._evaluator.skipping(predictions.scan):
            points = self._evaluator.read.predictions(predictions.cloud)
        return self._score(predictions, points, arrival)

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        """Count a message of `predictions` or `labels` as malformed if an `InputError` passes through."""
        try:
            yield
        except InputError as error:
            if kind == "labels":
                self.result.counts["malformed_labels"] += 1
            else:
                self.result.skip("a message of predictions", str(error))
            raise

    def unknown_objects(self) -> list[UnknownObject]:
        """In the newest scan. They need no labels."""
        return unknown_objects(self.newest.points, self.result.classes.names) if self.newest else []

    def on_show(self) -> tuple[list[Finding], np.ndarray]:
        """The latest scan's findings, and its (3, N) points."""
        return (self.latest.findings, self.latest.points.xyz) if self.latest else ([], np.zeros((3, 0)))

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first scans are not lost meanwhile."""
        other = LiveEvaluation(MonitorSettings(window=1))
        other.transforms.add("map", "lidar", np.eye(4), stamp=0)
        place = np.linspace(0.05, 0.1, 50, dtype=np.float32)
        fields = dict.fromkeys((*XYZ, "confidence", *(f"{m}_uncertainty" for m in MEASURES)), place)
        fields.update(label=np.full(50, 40, np.uint16), trusted=np.ones(50, np.uint8))
        for frame, kind in ("lidar", np.uint32), ("without_pose", np.uint16):
            other.add_labels(
                Cloud({**dict.fromkeys(XYZ, place[::-1]), "label": np.full(50, 10, kind)}, 0, frame)
            )
            other.add_predictions(Cloud(fields, 0, frame))
        other.unknown_objects()

    def recent(self) -> Summary | None:
        """The window's figures, once it is shorter than the run."""
        return self._window.summary(self.result)

    def profile(self) -> ProfileFigures:
        """Of the last few predictions."""
        classes = self.result.classes
        return sum(self._profiles, Profile.empty(len(classes))).summary(classes.names)

    def means(self) -> ScanMeans:
        """Of the last few predictions. They need no labels."""
        return sum(self._means, ScanMeans())

    def drift(self) -> dict[str, str]:
        """What has moved since the baseline, over the last few predictions. The result remembers it."""
        moved = drift(self._baseline, self.profile()) if self._baseline and self._profiles else {}
        self.result.drift = {**moved, **self.result.drift}
        return moved

    def warnings(self) -> dict[str, str]:
        """By kind, all that is wrong now."""
        drifted = {f"drift.{what}": f"drift in {what}: {how}" for what, how in self.drift().items()}
        return {**self.pairer.warnings(), **score_warnings(self.result, self._window), **drifted}

    def counted(self) -> Result:
        """The result, with the labels that have found no scan so far."""
        for name, count in self.pairer.surplus_labels().items():
            self.result.counts[name] = count
        self.result.topics = {"monitor": self.topics} if self.topics else {}
        return self.result

    def counts(self) -> dict[str, int]:
        """The counts on `~/ause` and `/diagnostics`. All are always there."""
        counts = self.counted().scan_counts()
        return {
            **{name: counts.get(name, 0) for name in ("repeated", "skipped", "unpaired_labels")},
            "unpaired_predictions": counts.get("unlabelled", 0),
            "malformed_predictions": self.result.counts["skipped"],
            "malformed_labels": counts.get("malformed_labels", 0),
        }

    def _begin(self, fields: Fields) -> None:
        self._evaluator = Evaluator(replace(self.settings.evaluation(), fields=fields), self._classes)
        self._window = Window(self.settings.window)
        self._profiles: deque[Profile] = deque(maxlen=PROFILE_SCANS)
        self._means: deque[ScanMeans] = deque(maxlen=PROFILE_SCANS)
        self.latest: LatestScan | None = None  # that was scored
        self.newest: LatestScan | None = None  # with or without labels
        self.result.describe(self._segmenter)

    def _identified(self, cloud: Cloud) -> Arrival:
        arrival, frame, stamp = self.pairer.named(cloud), cloud.frame, cloud.stamp
        pose, mount = (
            self.transforms.pose(frame, stamp),
            self.settings.sensor.in_frame(frame, stamp, self.transforms),
        )
        return replace(
            arrival, scan=replace(arrival.scan, number=self.result.ledger.arrivals, pose=pose, mount=mount)
        )

    def _adapt_to(self, cloud: Cloud) -> None:
        """Score the uncertainties that a run's first cloud has. One that has more begins a new run."""
        fields, used = self.settings.fields.adapted_to(cloud), self.result.settings.fields
        if fields == used or fields.label not in cloud.fields:
            return
        if self.result.ledger.arrivals:
            if fields.richness <= used.richness:
                return
            self.restart("the predictions have more uncertainties than before")
        unread = self.result.counts, self.result.faults
        self._begin(fields)
        self.result.counts, self.result.faults = unread

    def _receive(self, predictions: Arrival) -> ScoredPoints:
        points, profile, means = self._evaluator.receive(predictions.scan, predictions.cloud)
        self.newest = LatestScan(predictions.scan, points, [])
        self._means.append(means)
        self._profiles.append(profile)
        if self.result.ledger.arrivals % PROFILE_SCANS == 0:
            self.drift()
        return points

    def _score(self, predictions: Arrival, points: ScoredPoints, labels: Arrival) -> int | None:
        scan, evaluator = predictions.scan, self._evaluator
        for name, key in self.pairer.dissolve(predictions, labels):
            self.result.unskip(name, key)
        with evaluator.skipping(scan):
            try:
                points = evaluator.read.labelled(points, predictions.cloud, labels.cloud, self.transforms)
            except NoOverlap:
                if self.pairer.part(predictions, labels):
                    return None
                raise
        if scan.pose is None:  # TF may have come since
            scan = replace(scan, pose=self.transforms.pose(scan.frame, scan.stamp))
        fingerprint = points.fingerprint()
        outcome = self.result.ledger.claim(scan.key, fingerprint)
        if outcome is Outcome.CHANGED:
            scan = self._begin_run_with(predictions)
            outcome = self.result.ledger.claim(scan.key, fingerprint)
        if outcome is Outcome.NEW:
            self._show(scan, points, self._evaluator.score(scan, points))
            self._window.note_scan(self.result)
        else:
            self._show(scan, points)
        return scan.stamp

    def _begin_run_with(self, predictions: Arrival) -> ScanInfo:
        """Move a scan that came again changed out of this run, and into a new one."""
        self.result.ledger.arrivals -= 1
        self.restart(f"the scan at {predictions.scan.name} came again with other predictions or labels")
        predictions = self._identified(predictions.cloud)
        self._receive(predictions)
        return predictions.scan

    def _show(self, scan: ScanInfo, points: ScoredPoints, found: list[Finding] | None = None) -> None:
        settings = self.settings.findings
        if found is None or settings != self.result.settings.findings:
            found = find(scan.name, points, self.result.classes.names, settings).best
        self.latest = LatestScan(scan, points, found[: settings.shown])
