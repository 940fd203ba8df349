"""Summaries as the statuses of `~/ause`, and back."""

import math
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus

from ause_ros.metrics.ause import NEVER_CORRECT, OK
from ause_ros.metrics.summary import Summary
from ause_ros.ros.messages import status

_BY_MEASURE = ("ause", "bound", "skill")


def score_statuses(
    summary: Summary, recent: Summary, profile: dict[str, Any], run: dict[str, Any]
) -> list[DiagnosticStatus]:
    """One for each class, and `all`. The window's figures have `recent_` before their keys."""
    statuses = []
    for name, entry in {**summary["classes"], "all": summary["all"]}.items():
        window = recent["all"] if name == "all" else recent["classes"][name]
        values = {**_flat(entry), **{f"recent_{key}": value for key, value in _flat(window).items()}}
        predicted = profile["classes"].get(name, {"share": 0.0, "uncertainty": None})
        values.update(run if name == "all" else {f"predicted_{key}": v for key, v in predicted.items()})
        skill = entry["skill"]["predictive"]
        bad = (
            entry["status"] == NEVER_CORRECT
            or entry.get("never_correct")
            or (skill is not None and skill <= 0)
        )
        level = (
            DiagnosticStatus.WARN
            if bad
            else DiagnosticStatus.OK
            if entry["status"] == OK
            else DiagnosticStatus.STALE
        )
        statuses.append(status(name, level, entry["status"], values))
    return statuses


def _flat(entry: Summary) -> dict[str, Any]:
    values = {key: value for key, value in entry.items() if not isinstance(value, dict | list)}
    values.pop("curves", None)
    values.pop("roc", None)
    for key in _BY_MEASURE:
        values.update({f"{key}_{measure}": value for measure, value in entry[key].items()})
    if "never_correct" in entry:
        values["never_correct"] = ", ".join(entry["never_correct"])
        values["nan_uncertainties"] = max(entry["nan_uncertainties"].values())
        roc = (entry["roc"] or {}).get("predictive", {})
        values.update(roc_auc=roc.get("auc"), roc_optimal_auc=roc.get("optimal_auc"))
    return values


def summary_of(statuses: list[DiagnosticStatus]) -> Summary:
    """As much of a summary as a table shows."""
    entries = {}
    for each in statuses:
        text = {pair.key: pair.value for pair in each.values}

        def number(key: str, text: dict[str, str] = text) -> float | None:
            return None if math.isnan(value := float(text.get(key, "nan"))) else value

        measures = [key.removeprefix("ause_") for key in text if key.startswith("ause_")]
        entries[each.name] = {
            "status": text["status"],
            "never_correct": list(filter(None, text.get("never_correct", "").split(", "))),
            **{key: int(text.get(key, 0)) for key in ("support", "scans", "classes")},
            **{key: number(key) for key in ("iou", "chance", "ece", "coverage")},
            **{key: {m: number(f"{key}_{m}") for m in measures} for key in _BY_MEASURE},
        }
    return {"all": entries.pop("all"), "classes": entries}
