"""report.json: every figure of a result, and what is needed to repeat it."""

import json
from pathlib import Path
from typing import Any

from ause_ros import __version__
from ause_ros.core.errors import InputError
from ause_ros.evaluation.result import Result
from ause_ros.findings.in_scan import Finding
from ause_ros.metrics.summary import KEPT, Summary

FORMAT = 1
FILE = "report.json"
Report = dict[str, Any]


def document(result: Result, recent: Summary | None = None) -> Report:
    counts = dict(sorted((+result.counts).items()))
    return {
        "format": FORMAT,
        "version": __version__,
        "partial": result.partial,
        "sources": result.sources,
        "scans": {"evaluated": result.scans, "skipped": 0, **counts},
        "scans_digest": f"{result.digest:016x}",
        "faults": [{"scan": scan, "reason": reason} for scan, reason in result.faults],
        "warnings": result.warnings
        + [f"scan {scan}: {doubt}" for scan, doubt in sorted(result.notices.values())],
        "segmenter": result.segmenter,
        "settings": {name: _finite(value) for name, value in result.settings.values().items()},
        **result.summary(),
        "recent": recent,
        "curves_kept": KEPT.round(4).tolist(),
        "confident_errors": [finding_entry(finding) for finding in result.findings],
        "class_pairs": result.class_pairs(),
        "worst_scans": result.worst_scans,
        "profile": result.profile.summary(result.classes.names),
    }


def finding_entry(finding: Finding) -> dict[str, Any]:
    places = {"center": finding.center, "low": finding.low, "high": finding.high}
    rounded = {name: [round(x, 3) for x in place] for name, place in places.items()}
    return {**finding.plain(), "points": len(finding.indices), **rounded}


def read_report(path: Path) -> Report:
    """From the file, or from the folder that holds it."""
    file = path / FILE if path.is_dir() else path
    try:
        report: Report = json.loads(file.read_bytes())
        version, _, _ = report["format"], report["classes"], report["all"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is not a whole report.json: {error}") from error
    if version != FORMAT:
        raise InputError(f"{file} has format {version}, but this release reads {FORMAT}: upgrade")
    return report


def _finite(value: Any) -> Any:
    """JSON has no infinity, and settings read "inf" back."""
    if isinstance(value, list):
        return list(map(_finite, value))
    return str(value) if value in (float("inf"), float("-inf")) else value
