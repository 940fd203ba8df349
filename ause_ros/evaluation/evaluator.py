"""The one evaluation that the monitor, `ause evaluate` and training share: pair, score, find errors."""

from dataclasses import replace

import numpy as np

from ause_ros.core.classes import IGNORED, ClassSet
from ause_ros.core.cloud import Cloud
from ause_ros.evaluation.predictions import PredictionReader
from ause_ros.evaluation.profile import Profile
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.findings.in_scan import Finding, context, find
from ause_ros.metrics.points import ScoredPoints


class Evaluator:
    def __init__(self, settings: EvaluationSettings, classes: ClassSet | None = None) -> None:
        """`classes` stands in for the class set that `settings` names."""
        self.read = PredictionReader(settings, classes)
        self.result = Result.empty(self.read.classes, settings)

    def __call__(self, scan: str, predictions: Cloud, labels: Cloud) -> None:
        """Add a scan. If it raises an `InputError`, nothing was added."""
        points = self.read.labelled(self.read.predictions(predictions), predictions, labels)
        self.score(scan, points)
        self.watch(points)

    def watch(self, points: ScoredPoints) -> Profile:
        """Add what needs no labels."""
        profile = Profile.of(points, len(self.read.classes))
        self.result.profile += profile
        return profile

    def score(self, scan: str, points: ScoredPoints) -> list[Finding]:
        """Add labelled points, and return their best findings."""
        result, settings = self.result, self.result.settings.findings
        result.tally.add(points, settings.threshold)
        found = find(scan, points, result.classes.names, settings)
        scored = points.truth != IGNORED
        size, wrong = map(int, map(np.count_nonzero, (scored, scored & (points.truth != points.predicted))))
        row = {
            "scan": scan,
            "points": size,
            "error_rate": wrong / max(size, 1),
            "confident_error_points": sum(points for _, points in found.pairs.values()),
        }
        digest = hash((size, int(points.truth.sum(dtype=np.uint32))))
        result.keep(found.best, found.pairs, [row], digest)
        fresh = set(map(id, found.best))
        result.findings = [
            replace(finding, context=context(finding, points)) if id(finding) in fresh else finding
            for finding in result.findings
        ]
        return found.best[: settings.shown]
