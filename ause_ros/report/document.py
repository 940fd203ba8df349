"""report.json: every figure of a result, and what is needed to repeat it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ause_ros import __version__
from ause_ros.evaluation.profile import ProfileFigures
from ause_ros.evaluation.report_file import FORMAT, read_part, report_file
from ause_ros.evaluation.result import ClassPair, Result, ScanErrors
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.summary import KEPT
from ause_ros.metrics.timeline import TimelineRow


class SkippedScan(Struct, frozen=True):
    scan: str
    reason: str


class Report(Summary, frozen=True, kw_only=True):
    """The content of report.json: a summary, and what it was made from."""

    format: int
    version: str
    partial: bool  # whether the evaluation was interrupted
    sources: list[str]
    scans: dict[str, int]  # how many scans and label messages ended in each way
    scans_digest: str  # the same for two reports on the same scans and labels
    faults: list[SkippedScan]
    warnings: list[str]
    segmenter: dict[str, Any]  # its model and settings, where they are known
    settings: dict[str, Any]
    recent: Summary | None  # the monitor's window
    curves_kept: list[float]  # the share of the points that remains at each step of a curve
    confident_errors: list[dict[str, Any]]
    class_pairs: list[ClassPair]
    worst_scans: list[ScanErrors]
    profile: ProfileFigures
    labels_digest: str | None = None  # of every labelled point and its label
    lost: list[str] = field(default_factory=list)  # the warnings that tell of lost input
    topics: dict[str, dict[str, str]] = field(default_factory=dict)  # by source, and then by role
    sensors: dict[str, str] = field(default_factory=dict)  # by source: what the segmenter found
    timeline: list[TimelineRow] = field(default_factory=list)
    findings_note: str = ""  # on missing poses
    covers: dict[str, list[str]] = field(default_factory=dict)  # the classes in each merged class
    drift: dict[str, str] = field(default_factory=dict)  # from the baseline, at any time of the run


def document(result: Result, recent: Summary | None = None) -> Report:
    """The report on a result. `recent` is the monitor's window."""
    return Report(
        format=FORMAT,
        version=__version__,
        partial=result.partial,
        sources=result.sources,
        scans=result.scan_counts(),
        scans_digest=f"{result.digest:016x}",
        faults=[SkippedScan(*fault) for fault in result.faults],
        warnings=result.all_warnings(),
        segmenter=result.segmenter,
        settings={name: _finite(value) for name, value in result.settings.values().items()},
        recent=recent,
        curves_kept=KEPT.round(4).tolist(),
        confident_errors=[finding.entry() for finding in result.findings],
        class_pairs=result.class_pairs(),
        worst_scans=result.worst_scans,
        profile=result.profile.summary(result.classes.names),
        labels_digest=None if result.labels_digest is None else f"{result.labels_digest:016x}",
        lost=result.warnings,
        topics=result.topics,
        sensors={source: found for source, (_, found) in sorted(result.sensors.items())},
        timeline=_timeline(result),
        findings_note=result.audit.note,
        covers={name: list(finer) for name, finer in result.classes.covers.items()},
        drift=result.drift,
        **msgspec.structs.asdict(result.summary()),
    )


def read_report(path: Path) -> Report:
    """Read a report.json, given the file or the folder that holds it."""
    return read_part(report_file(path), Report)


def _timeline(result: Result) -> list[TimelineRow]:
    """The monitor does not know its source, but whoever played one to it does."""
    only = result.sources[0] if len(result.sources) == 1 else ""
    return [replace(row, source=row.source or only) for row in result.timeline.rows()]


def _finite(value: Any) -> Any:
    """JSON has no infinity, and settings read "inf" back."""
    if isinstance(value, list):
        return list(map(_finite, value))
    return str(value) if value in (float("inf"), float("-inf")) else value
