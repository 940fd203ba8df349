"""Evaluation of streams: late, lossy and looping, with a recent window beside the totals."""

from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from ause_ros.core.cloud import XYZ, Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.settings import setting
from ause_ros.core.stamps import stamp_name
from ause_ros.evaluation.drift import drift
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.pairing import LABELS, PREDICTIONS, SeenScans, StampPairer
from ause_ros.evaluation.profile import Profile, ProfileFigures
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.findings.in_scan import Finding, find
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.points import MEASURES, ScoredPoints

WINDOW_STEPS = 4  # the window's start moves on in this many steps a window
PROFILE_SCANS = 10  # drift is judged over these


@dataclass(frozen=True)
class MonitorSettings(EvaluationSettings):
    window: int = setting(100, "Scans in the recent window, and up to a quarter more.", within=(1, 10**7))
    queue_megabytes: int = setting(64, "For clouds that wait for their partner.", within=(1, 10**5))
    baseline: str = setting("", "The report.json of a healthy run, or its folder, to warn of drift.")
    out: str = setting("", "The folder for the report, written on request and at shutdown.")

    def evaluation(self) -> EvaluationSettings:
        return EvaluationSettings(**{name: getattr(self, name) for name in vars(EvaluationSettings())})


@dataclass(frozen=True)
class LatestScan:
    cloud: Cloud
    points: ScoredPoints
    findings: list[Finding]


class LiveEvaluation:
    def __init__(self, settings: MonitorSettings) -> None:
        self.settings, self.run = settings, 0
        self._baseline = _read_baseline(settings.baseline) if settings.baseline else None
        self._evaluator = Evaluator(settings.evaluation())
        self.pairer = StampPairer(settings.pairing.tolerance, settings.queue_megabytes * 2**20)
        self.restart("")

    @property
    def result(self) -> Result:
        return self._evaluator.result

    def restart(self, reason: str) -> None:
        self.run, self.reason = self.run + 1, reason
        self._evaluator.result = Result.empty(self.result.classes, self.settings.evaluation())
        self.pairer.restart()
        self.latest: LatestScan | None = None
        self._seen = SeenScans()
        self._marks: deque[dict[str, np.ndarray]] = deque(maxlen=WINDOW_STEPS + 1)
        self._profiles: deque[Profile] = deque(maxlen=PROFILE_SCANS)

    def retune(self, findings: FindingSettings) -> None:
        """Other thresholds from now on, and for the scan on show."""
        self.settings = replace(self.settings, findings=findings)
        self.result.settings = self.settings.evaluation()
        if self.latest:
            self.latest = self._unscored(self.latest.cloud, self.latest.points)

    def add_predictions(self, cloud: Cloud) -> int | None:
        """Returns the stamp of the scan that this completes, if it does."""
        points = self._evaluator.read.predictions(cloud)
        labels = self.pairer.add(PREDICTIONS, cloud)
        try:
            return None if labels is None else self._score(cloud, points, labels)
        finally:
            self._profiles.append(self._evaluator.watch(points))

    def add_labels(self, cloud: Cloud) -> int | None:
        """As `add_predictions`."""
        truth = self.settings.fields.truth
        needed = cloud.with_fields(**{truth: cloud.field(truth, "fields.truth")}).compact()
        if (predictions := self.pairer.add(LABELS, needed)) is None:
            return None
        return self._score(predictions, self._evaluator.read.predictions(predictions), needed)

    def on_show(self) -> tuple[list[Finding], np.ndarray]:
        """The latest scan's findings, and its (3, N) points."""
        return (self.latest.findings, self.latest.points.xyz) if self.latest else ([], np.zeros((3, 0)))

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first scans are not lost meanwhile."""
        other = LiveEvaluation(MonitorSettings(window=1))
        place = np.linspace(1, 2, 50, dtype=np.float32)
        fields = dict.fromkeys((*XYZ, "confidence", *(f"{m}_uncertainty" for m in MEASURES)), place / 20)
        other.add_labels(Cloud({**dict.fromkeys(XYZ, place[::-1] / 20), "label": np.full(50, 10, np.uint16)}))
        other.add_predictions(Cloud({**fields, "label": np.full(50, 40, np.uint16)}))

    def recent(self) -> Summary | None:
        """The window's figures, once it is shorter than the run."""
        if not self._marks or self.result.scans - self._marks[0]["scans"][1, 0] < self.settings.window:
            return None
        tally = self.result.tally.coarse()
        tally.add_packed(self._marks[0], sign=-1)
        return self.result.summary(tally, full=False)

    def profile(self) -> ProfileFigures:
        """Of the last few predictions."""
        classes = self.result.classes
        return sum(self._profiles, Profile.empty(len(classes))).summary(classes.names)

    def drift(self) -> dict[str, str]:
        return drift(self._baseline, self.profile()) if self._baseline and self._profiles else {}

    def counted(self) -> Result:
        """The result, with what has stayed unpaired so far."""
        for kind, count in self.pairer.unpaired().items():
            self.result.counts[f"unpaired_{kind}"] = count
        return self.result

    def _score(self, predictions: Cloud, points: ScoredPoints, labels: Cloud) -> int:
        stamp = predictions.stamp
        try:
            points = self._evaluator.read.labelled(points, predictions, labels)
        except InputError as error:
            self.result.skip(stamp_name(stamp), str(error))
            raise
        before, fingerprint = self._seen.fingerprint(stamp), points.fingerprint()
        if before == fingerprint:
            self.result.counts["repeated"] += 1
            self.latest = self._unscored(predictions, points)
            return stamp
        if before is not None:
            self.restart(f"the scan at {stamp_name(stamp)} came again with other predictions or labels")
        self._seen.add(stamp, fingerprint)
        self.latest = LatestScan(predictions, points, self._evaluator.score(stamp_name(stamp), points))
        if self.result.scans % -(-self.settings.window // WINDOW_STEPS) == 0:
            self._marks.append(self.result.tally.coarse().packed())
        return stamp

    def _unscored(self, cloud: Cloud, points: ScoredPoints) -> LatestScan:
        settings = self.settings.findings
        found = find(stamp_name(cloud.stamp), points, self.result.classes.names, settings)
        return LatestScan(cloud, points, found.best[: settings.shown])


class _Baseline(msgspec.Struct):
    profile: ProfileFigures


def _read_baseline(name: str) -> ProfileFigures:
    path = Path(name).expanduser()
    file = path / "report.json" if path.is_dir() else path
    try:
        profile = msgspec.json.decode(file.read_bytes(), type=_Baseline).profile
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"baseline {file} is not a report.json of ours: {error}") from error
    if not profile.scans:
        raise InputError(f"baseline {file} holds no scans")
    return profile
