"""Everything that an evaluation has found. Results merge exactly, and are saved whole."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from ause_ros.core.classes import ClassSet
from ause_ros.core.files import replacing
from ause_ros.core.label_map import LabelMap
from ause_ros.evaluation import result_file
from ause_ros.evaluation.assessment import with_intervals, with_promise
from ause_ros.evaluation.ledger import Ledger
from ause_ros.evaluation.merging import check_scans, check_settings
from ause_ros.evaluation.profile import Profile
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.findings.audit import Audit
from ause_ros.findings.finding import Finding
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.stretches import StretchCounts
from ause_ros.metrics.summary import summarise
from ause_ros.metrics.tally import Tally
from ause_ros.metrics.timeline import Timeline

FILE = result_file.FILE
WORST_SCANS, FAULTS_NAMED = 10, 1000


class ScanErrors(TypedDict):
    """A row of `worst_scans`."""

    scan: str
    points: int  # that were scored
    error_rate: float
    confident_error_points: int


class ClassPair(TypedDict):
    """A row of `class_pairs`: the findings of single scans that have these two classes."""

    truth: str
    predicted: str
    findings: int
    points: int


@dataclass
class Result:
    """The counts, findings and warnings of any number of scans."""

    classes: ClassSet  # as they are scored: merged, where the labels are coarser than the model
    settings: EvaluationSettings
    tally: Tally
    profile: Profile
    audit: Audit
    stretches: StretchCounts | None  # format 1 has none, and nor has a merge with it
    timeline: Timeline = field(default_factory=Timeline)
    ledger: Ledger = field(default_factory=Ledger)
    label_map: LabelMap | None = None  # format 1 has none
    worst_scans: list[ScanErrors] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)  # scan, reason
    counts: Counter[str] = field(default_factory=Counter)  # unreadable scans, and labels without a scan
    digest: int = 0  # of the number and the sum of each scan's labels
    labels_digest: int | None = 0  # of every labelled point and its label; format 1 has none
    format_1_digests: list[int] = field(default_factory=list)  # of merged parts that have no ledger
    segmenter: dict[str, Any] = field(default_factory=dict)  # its model and settings, if known
    promised: float | None = None  # the precision of a calibrated model's trusted points
    sensors: dict[str, tuple[int, str]] = field(default_factory=dict)  # by source: a scan, and what was found
    sources: list[str] = field(default_factory=list)
    topics: dict[str, dict[str, str]] = field(default_factory=dict)  # by source, and then by role
    warnings: list[str] = field(default_factory=list)  # of input that was lost
    scan_warnings: dict[str, list[str]] = field(default_factory=dict)  # by kind: a scan, and the warning
    drift: dict[str, str] = field(default_factory=dict)  # from the monitor's baseline, by kind
    partial: bool = False

    @classmethod
    def empty(cls, classes: ClassSet, settings: EvaluationSettings) -> "Result":
        count, measures = len(classes), settings.fields.measures
        tally, audit = Tally.empty(count, measures), Audit(classes.names, settings.findings)
        result = cls(classes, settings, tally, Profile.empty(count), audit, StretchCounts(count, measures))
        result.promised = settings.promise or None
        return result

    @property
    def findings(self) -> list[Finding]:
        """The best, ranked."""
        return self.audit.findings()

    @property
    def scans(self) -> int:
        """How many were scored."""
        return int(self.tally.scans[0])

    @property
    def pairs(self) -> dict[tuple[str, str], tuple[int, int]]:
        """By labelled and predicted class, the findings of single scans and their points."""
        return self.audit.pairs

    @property
    def label_ids(self) -> dict[str, list[int]] | None:
        """The label ids that count as each class. Format 1 does not know them."""
        if self.label_map is None:
            return None
        ids: dict[str, list[int]] = {}
        for index, own in zip(self.label_map.merged_of_label[1:], self.label_map.labels.ids, strict=True):
            name = self.classes.names[index - 1]
            ids[name] = sorted([*ids.get(name, []), *own])
        return ids

    def scan_counts(self) -> dict[str, int]:
        """How many scans and label messages ended in each way. Only the first two counts may be 0."""
        others = self.counts + self.ledger.counts()
        return {"evaluated": self.scans, "skipped": 0, **dict(sorted(others.items()))}

    def class_pairs(self) -> list[ClassPair]:
        """The confident errors of each pair of classes, with the most points first."""
        pairs = sorted(self.pairs.items(), key=lambda item: (-item[1][1], item[0]))
        return [{"truth": t, "predicted": p, "findings": n, "points": size} for (t, p), (n, size) in pairs]

    def skip(self, scan: str, reason: str, key: int | None = None) -> None:
        """Note a scan that cannot be scored. It has a `key` if its points could be read."""
        if key is None:
            self.counts["skipped"] += 1
        if (key is None or self.ledger.skip(key)) and len(self.faults) < FAULTS_NAMED:
            self.faults.append((scan, reason))

    def unskip(self, scan: str, key: int) -> None:
        """Take a `skip` back: the labels that did not fit were another scan's."""
        self.ledger.unskip(key)
        self.faults = [fault for fault in self.faults if fault[0] != scan]

    def warn(self, scan: str, warnings: dict[str, str]) -> None:
        """Keep each kind of warning about the input, from the first scan that raised it."""
        for kind, message in warnings.items():
            if message:
                entry = [scan, message]
                self.scan_warnings[kind] = min(self.scan_warnings.get(kind, entry), entry)

    def all_warnings(self) -> list[str]:
        """Those of lost input, and then one of each kind that a scan raised."""
        return self.warnings + [f"scan {scan}: {text}" for scan, text in sorted(self.scan_warnings.values())]

    def describe(self, segmenter: dict[str, Any]) -> None:
        """Take what `Segmenter.describe` gave for the model that made the predictions."""
        self.segmenter = segmenter
        self.promised = self.settings.promise or segmenter.get("promise") or self.promised

    def note_sensor(self, source: str, number: int, found: str) -> None:
        """Keep what the segmenter found of a source's sensor, from the scan with the lowest `number`."""
        if found:
            self.sensors[source] = min(self.sensors.get(source, (number, found)), (number, found))

    def note_scans(self, rows: list[ScanErrors]) -> None:
        """Keep those of some scans that have the highest error rates so far."""
        worst = sorted([*self.worst_scans, *rows], key=lambda s: (-s["error_rate"], s["scan"], s["points"]))
        self.worst_scans = worst[:WORST_SCANS]

    def add_digests(self, digest: int, labels_digest: int | None) -> None:
        """Digests are sums, so the order of the scans does not matter."""
        self.digest = (self.digest + digest) % 2**64
        if self.labels_digest is None or labels_digest is None:
            self.labels_digest = None
        else:
            self.labels_digest = (self.labels_digest + labels_digest) % 2**64

    def merge(self, other: "Result") -> "Result":
        """Add `other`, and return this result. Other settings and shared scans are refused."""
        check_settings(self, other)
        if other.ledger is not self.ledger:  # the threads of one evaluation share theirs
            check_scans(self, other)
            self.ledger.merge(other.ledger)
        self.tally.add_packed(other.tally.packed())
        self.profile += other.profile
        self.audit.merge(other.audit)
        self.timeline.merge(other.timeline)
        if self.stretches is None or other.stretches is None:
            self.stretches = None
        else:
            self.stretches.merge(other.stretches)
        self.note_scans(other.worst_scans)
        self.add_digests(other.digest, other.labels_digest)
        self.label_map = self.label_map or other.label_map
        self.faults = sorted([*self.faults, *other.faults])[:FAULTS_NAMED]
        self.counts += other.counts
        for name in "sources", "warnings", "format_1_digests":
            setattr(self, name, list(dict.fromkeys([*getattr(self, name), *getattr(other, name)])))
        for source, found in other.sensors.items():
            self.note_sensor(source, *found)
        self.topics, self.drift = {**self.topics, **other.topics}, {**other.drift, **self.drift}
        for kind, (scan, message) in other.scan_warnings.items():
            self.warn(scan, {kind: message})
        self.partial |= other.partial
        return self

    def rename(self, name: Callable[[str], str]) -> None:
        """Give every scan another name."""
        self.audit.rename(name)
        self.timeline.rename(name)
        self.worst_scans = [{**row, "scan": name(row["scan"])} for row in self.worst_scans]
        self.faults = [(name(scan), reason) for scan, reason in self.faults]
        self.scan_warnings = {kind: [name(scan), text] for kind, (scan, text) in self.scan_warnings.items()}

    def summary(self, tally: Tally | None = None, full: bool = True) -> Summary:
        """The figures of this result, or of the part of it that `tally` holds.

        Without `full`, it lacks what only a report shows, and takes less time.
        """
        fields, tally, min_points = self.settings.fields, tally or self.tally, self.settings.min_points
        summary = summarise(
            tally,
            self.classes.names,
            min_points,
            full=full,
            has_uncertainty=bool(fields.predictive),
            has_confidence=bool(fields.confidence),
        )
        if full and tally is self.tally and self.stretches is not None:
            summary = with_intervals(summary, tally, self.stretches, min_points)
        return with_promise(summary, tally, self.promised)

    def save(self, file: Path) -> None:
        """Write it as a result.npz."""
        with replacing(file) as draft:
            result_file.write(self, draft)

    @classmethod
    def load(cls, path: Path) -> "Result":
        """From a result.npz, or from the folder that holds it."""
        return result_file.read(cls, path / FILE if path.is_dir() else path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask sends a result in its packed form."""
        return result_file.unpack, (type(self), *result_file.pack(self))
