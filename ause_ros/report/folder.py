"""The files of a report."""

import csv
import io
import json
import os
from contextlib import ExitStack
from pathlib import Path

import msgspec

from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.evaluation import report_file, result_file
from ause_ros.evaluation.result import Result
from ause_ros.findings.worklist import as_text, for_spreadsheets, write_worklist
from ause_ros.metrics.figures import Summary
from ause_ros.report.document import Report, document
from ause_ros.report.page import page

WORKLIST, REPLAY = "findings.csv", "replay.mcap"
FILES = (result_file.FILE, report_file.FILE, "findings.json", "report.csv", "report.html", WORKLIST)


def check_folder(folder: Path) -> Path:
    """Refuse before the work, and not after it, a folder that cannot be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"cannot write into {folder}: {existing} is a file")
    if not os.access(existing, os.W_OK):
        raise InputError(f"cannot write into {folder}: no permission for {existing}")
    return folder


def write_report(result: Result, folder: Path, recent: Summary | None = None) -> Report:
    """Write all files of a report. They replace an earlier report's only once all of them are whole."""
    report = document(result, recent)
    findings = [{**finding.entry(), "indices": finding.indices.tolist()} for finding in result.findings]
    contents = {
        report_file.FILE: _json(msgspec.to_builtins(report)),
        "findings.json": _json({"format": report_file.FORMAT, "findings": findings}),
        "report.csv": for_spreadsheets(_csv(report)),
        "report.html": page(report, result).encode(errors="replace"),
    }
    try:
        with ExitStack() as drafts:
            result_file.write(result, drafts.enter_context(replacing(folder / result_file.FILE)))
            for name, content in contents.items():
                drafts.enter_context(replacing(folder / name)).write_bytes(content)
        write_worklist(result.findings, folder / WORKLIST)
    except OSError as error:
        raise InputError(f"cannot write the report into {folder}: {error.strerror or error}") from error
    return report


def _json(content: object) -> bytes:
    return json.dumps(content, allow_nan=False, ensure_ascii=False).encode(errors="replace")


def _csv(report: Report) -> str:
    first = [(key, "") for key in ("status", "support", "iou", "chance", "ece", "pavpu")]
    nested = [(key, m) for key in ("ause", "bound", "skill", "paper_scale") for m in report.measures]
    columns = [*first, *nested, *((key, "") for key in ("labelled", "precision", "recall"))]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["class", *(f"{key}_{measure}" if measure else key for key, measure in columns)])
    for name, figures in {**report.classes, "all": report.overall}.items():
        writer.writerow([as_text(name), *(figures.value(key, measure) for key, measure in columns)])
    return text.getvalue()
