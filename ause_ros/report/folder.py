"""The files of a report."""

import csv
import io
import json
import os
from pathlib import Path

import msgspec

from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.evaluation import result as saved
from ause_ros.evaluation.result import Result
from ause_ros.metrics.figures import Summary
from ause_ros.report.document import FILE, FORMAT, Report, document, finding_entry
from ause_ros.report.page import page

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_folder(folder: Path) -> Path:
    """Refuse before the work, and not after it, a folder that cannot be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"cannot write into {folder}: {existing} is a file")
    if not os.access(existing, os.W_OK):
        raise InputError(f"cannot write into {folder}: no permission for {existing}")
    return folder


def write_report(result: Result, folder: Path, recent: Summary | None = None) -> Report:
    """Each file appears whole or not at all, the saved result first."""
    result.save(folder / saved.FILE)
    report = document(result, recent)
    findings = [{**finding_entry(f), "indices": f.indices.tolist()} for f in result.findings]
    texts = {
        FILE: json.dumps(msgspec.to_builtins(report), allow_nan=False, ensure_ascii=False),
        "findings.json": json.dumps({"format": FORMAT, "findings": findings}, ensure_ascii=False),
        "report.csv": "\ufeff" * (not (table := _csv(report)).isascii()) + table,  # tells Excel of UTF-8
        "report.html": page(report, result),
    }
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(text.encode(errors="replace"))
    return report


def _csv(report: Report) -> str:
    plain, measures = (("status", "support", "iou", "chance", "ece", "pavpu"), report.measures)
    nested = [(key, measure) for key in ("ause", "bound", "skill", "paper_scale") for measure in measures]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["class", *plain, *map("_".join, nested)])
    for name, entry in {**report.classes, "all": report.overall}.items():
        label = f"'{name}" if name.lstrip(" ").startswith(_FORMULA_STARTS) else name  # stays text
        figures = [entry.value(key) for key in plain] + [entry.value(key, measure) for key, measure in nested]
        writer.writerow([label, *figures])
    return text.getvalue()
