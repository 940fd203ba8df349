"""The one evaluation that the monitor, `ause evaluate` and training share: pair, score, find errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ause_ros.core.classes import IGNORED, ClassSet
from ause_ros.core.cloud import Cloud
from ause_ros.core.digest import digest_of_points
from ause_ros.core.errors import InputError
from ause_ros.core.model_file import SUFFIX, read_promise
from ause_ros.core.transforms import TransformTree
from ause_ros.evaluation.ledger import Ledger, Outcome, scan_key
from ause_ros.evaluation.predictions import PredictionReader
from ause_ros.evaluation.profile import Profile
from ause_ros.evaluation.result import Result, ScanErrors
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.findings.audit import Audit
from ause_ros.findings.finding import Finding
from ause_ros.findings.settings import FindingSettings
from ause_ros.findings.worklist import read_verdicts
from ause_ros.metrics.points import ScanInfo, ScoredPoints
from ause_ros.metrics.timeline import ScanMeans


class Evaluator:
    """Adds scans to `result`. Each thread needs an evaluator of its own, and they may share a `ledger`.

    `classes` is the predictions' class set, in place of the one that `settings` names.
    """

    def __init__(
        self, settings: EvaluationSettings, classes: ClassSet | None = None, ledger: Ledger | None = None
    ) -> None:
        self.read = PredictionReader(settings, classes)
        self.result = Result.empty(self.read.classes, settings)
        self.result.ledger, self.result.label_map = ledger or Ledger(), self.read.label_map
        self.retune(settings.findings)
        if not settings.promise and settings.classes.endswith(SUFFIX):
            promise = read_promise(Path(settings.classes).expanduser())
            self.result.promised = promise.precision if promise else None

    def __call__(
        self,
        scan: str | ScanInfo,
        predictions: Cloud,
        labels: Cloud | None,
        transforms: TransformTree | None = None,
    ) -> None:
        """Add a scan, unless it was added before. If it raises an `InputError`, the scan was skipped."""
        if isinstance(scan, str):
            number, key = self.result.ledger.arrivals, scan_key(predictions)
            scan = ScanInfo(scan, number=number, stamp=predictions.stamp, frame=predictions.frame, key=key)
        points, _, _ = self.receive(scan, predictions)
        if labels is None:
            return
        with self.skipping(scan):
            points = self.read.labelled(points, predictions, labels, transforms)
        outcome = self.result.ledger.claim(scan.key, points.fingerprint())
        if outcome is Outcome.NEW:
            self.score(scan, points)
        elif outcome is Outcome.CHANGED:
            message = "it came again with other predictions or labels, and only the first were scored"
            self.result.warn(scan.name, {"changed": message})

    def retune(self, findings: FindingSettings) -> None:
        """Change the findings' settings. No scan must have been scored yet."""
        result = self.result
        result.settings = replace(result.settings, findings=findings)
        result.audit = Audit(result.classes.names, findings)
        if findings.verdicts:
            result.audit.leave_out(read_verdicts(Path(findings.verdicts)))

    def receive(self, scan: ScanInfo, predictions: Cloud) -> tuple[ScoredPoints, Profile, ScanMeans]:
        """Enter a scan in the ledger, read its predictions, and add what needs no labels."""
        first = self.result.ledger.arrive(scan.key)
        with self.skipping(scan):
            points = self.read.predictions(predictions)
        profile = Profile.of(points, len(self.read.classes), scan.mount)
        if not first:
            return points, profile, ScanMeans.of(points)
        self.result.profile += profile
        return points, profile, self.result.timeline.add(scan, points)

    @contextmanager
    def skipping(self, scan: ScanInfo) -> Iterator[None]:
        """Count the scan as skipped if an `InputError` passes through."""
        try:
            yield
        except InputError as error:
            self.result.skip(scan.name, str(error), scan.key)
            raise

    def score(self, scan: ScanInfo, points: ScoredPoints) -> list[Finding]:
        """Add labelled points that the ledger has accepted, and return their best findings."""
        result = self.result
        result.tally.add(points, result.settings.findings.threshold)
        if result.stretches is not None:
            result.stretches.add(scan, points)
        result.timeline.add_labels(scan, points)
        found = result.audit.add(scan, points)
        scored = points.truth != IGNORED
        size, wrong = map(int, map(np.count_nonzero, (scored, scored & (points.truth != points.predicted))))
        row: ScanErrors = {
            "scan": scan.name,
            "points": size,
            "error_rate": wrong / max(size, 1),
            "confident_error_points": sum(points for _, points in found.pairs.values()),
        }
        result.note_scans([row])
        digest = hash((size, int(points.truth.sum(dtype=np.uint32))))
        result.add_digests(digest, digest_of_points(*points.xyz, values=points.truth))
        return found.best
