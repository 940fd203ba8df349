"""report.json: every figure of a result, and what is needed to repeat it."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ause_ros import __version__
from ause_ros.core.errors import InputError
from ause_ros.evaluation.profile import ProfileFigures
from ause_ros.evaluation.result import Result
from ause_ros.findings.in_scan import Finding
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.summary import KEPT

FORMAT = 1
FILE = "report.json"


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
    class_pairs: list[dict[str, Any]]
    worst_scans: list[dict[str, Any]]
    profile: ProfileFigures


def document(result: Result, recent: Summary | None = None) -> Report:
    """The report on a result. `recent` is the monitor's window."""
    counts = dict(sorted((+result.counts).items()))
    return Report(
        format=FORMAT,
        version=__version__,
        partial=result.partial,
        sources=result.sources,
        scans={"evaluated": result.scans, "skipped": 0, **counts},
        scans_digest=f"{result.digest:016x}",
        faults=[SkippedScan(*fault) for fault in result.faults],
        warnings=result.warnings + [f"scan {scan}: {text}" for scan, text in sorted(result.notices.values())],
        segmenter=result.segmenter,
        settings={name: _finite(value) for name, value in result.settings.values().items()},
        recent=recent,
        curves_kept=KEPT.round(4).tolist(),
        confident_errors=[finding_entry(finding) for finding in result.findings],
        class_pairs=result.class_pairs(),
        worst_scans=result.worst_scans,
        profile=result.profile.summary(result.classes.names),
        **msgspec.structs.asdict(result.summary()),
    )


def finding_entry(finding: Finding) -> dict[str, Any]:
    places = {"center": finding.center, "low": finding.low, "high": finding.high}
    rounded = {name: [round(x, 3) for x in place] for name, place in places.items()}
    return {**finding.plain(), "points": len(finding.indices), **rounded}


class _Versioned(Struct):
    format: int


def read_report(path: Path) -> Report:
    """Read a report.json, given the file or the folder that holds it."""
    file = path / FILE if path.is_dir() else path
    try:
        text = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
        if (version := msgspec.json.decode(text, type=_Versioned).format) <= FORMAT:
            return msgspec.json.decode(text, type=Report)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise InputError(f"{file} is not a whole report.json: {error}") from error
    raise InputError(f"{file} has format {version}, but this release reads up to {FORMAT}: upgrade")


def _finite(value: Any) -> Any:
    """JSON has no infinity, and settings read "inf" back."""
    if isinstance(value, list):
        return list(map(_finite, value))
    return str(value) if value in (float("inf"), float("-inf")) else value
