"""A summary as the statuses of `~/ause`, and back."""

import math
from typing import Any

import msgspec

from ause_ros.display.statuses import Level, Status
from ause_ros.evaluation.profile import ProfileFigures
from ause_ros.metrics.ause import NEVER_CORRECT, OK
from ause_ros.metrics.figures import Figures, Overall, Summary

_BY_MEASURE = ("ause", "bound", "skill")


def score_statuses(
    summary: Summary, recent: Summary, profile: ProfileFigures, run: dict[str, Any]
) -> list[Status]:
    """One for each class, and `all`. The window's figures have `recent_` before their keys."""
    statuses = []
    for name, figures in summary.classes.items():
        predicted = profile.classes.get(name)
        values = {
            "predicted_share": predicted.share if predicted else 0.0,
            "predicted_uncertainty": predicted.uncertainty if predicted else None,
        }
        statuses.append(_status(name, figures, recent.classes[name], values))
    return [*statuses, _status("all", summary.overall, recent.overall, run)]


def _status(name: str, figures: Figures, recent: Figures, more: dict[str, Any]) -> Status:
    values = {**_flat(figures), **{f"recent_{key}": value for key, value in _flat(recent).items()}, **more}
    skill = figures.skill["predictive"]
    never_correct = figures.status == NEVER_CORRECT or values.get("never_correct")
    broken = any(each.trusted and each.trusted.broken for each in (figures, recent))
    if never_correct or broken or (skill is not None and skill <= 0):
        level: Level = "WARN"
    else:
        level = "OK" if figures.status == OK else "STALE"
    return Status(name, level, figures.status, values)


def _flat(figures: Figures) -> dict[str, Any]:
    values = figures.scalars()
    for key in _BY_MEASURE:
        values.update({f"{key}_{measure}": figures.value(key, measure) for measure in figures.ause})
    if figures.trusted:
        values.update(trusted_precision=figures.trusted.precision, trusted_share=figures.trusted.share)
    if isinstance(figures, Overall):
        roc = figures.roc["predictive"] if figures.roc else None
        values["never_correct"] = ", ".join(figures.never_correct)
        values["nan_uncertainties"] = max(figures.nan_uncertainties.values())
        values.update(roc_auc=roc and roc.auc, roc_optimal_auc=roc and roc.optimal_auc)
    return values


def summary_of(statuses: list[Any]) -> Summary:
    """As much of a summary as a table shows, from the DiagnosticStatus messages of `~/ause`."""
    entries = {each.name: _entry({pair.key: pair.value for pair in each.values}) for each in statuses}
    return msgspec.convert({"all": entries.pop("all"), "classes": entries}, Summary)


def _entry(text: dict[str, str]) -> dict[str, Any]:
    def number(key: str) -> float | None:
        return None if math.isnan(value := float(text.get(key, "nan"))) else value

    measures = [key.removeprefix("ause_") for key in text if key.startswith("ause_")]
    return {
        "status": text["status"],
        "never_correct": list(filter(None, text.get("never_correct", "").split(", "))),
        **{key: int(text.get(key, 0)) for key in ("support", "labelled", "scans", "classes")},
        **{key: number(key) for key in ("iou", "precision", "recall", "chance", "ece", "coverage")},
        **{key: {m: number(f"{key}_{m}") for m in measures} for key in _BY_MEASURE},
    }
