"""The opening of the report, in plain sentences: where the model can be trusted, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass

from ause_ros.metrics.ause import NEVER_CORRECT, OK
from ause_ros.metrics.figures import BandFigures, Figures, RangeBand
from ause_ros.report.colours import FAIR_SKILL
from ause_ros.report.document import Report
from ause_ros.report.flaws import flaws
from ause_ros.report.rendering import counted, percent

RELIABLE, MIXED, UNRELIABLE, UNKNOWN = "reliable", "mixed", "unreliable", "unknown"
RELIABLE_IOU, MIXED_IOU = 0.75, 0.5
HIGH_ECE, FEW_SCANS = 0.05, 100
OUTCOMES = {  # what the counts of report.json's `scans` mean
    "evaluated": "scans scored",
    "repeated": "scans that came again, and count once",
    "unlabelled": "scans without labels",
    "skipped": "scans that could not be used",
    "unpaired_labels": "label clouds that found no scan",
    "repeated_labels": "label clouds that came again",
    "malformed_labels": "label messages that could not be read",
    "malformed_predictions": "prediction messages that could not be read",
}


@dataclass(frozen=True)
class Advice:
    headline: str
    grades: dict[str, list[str]]  # the classes of each grade, with the range that the grade holds to
    warnings: list[str]  # the gravest first
    steps: list[str]  # commands stand in `backticks`


def advice(report: Report) -> Advice:
    grades = _grades(report)
    return Advice(_headline(report), grades, [*_warnings(report)], [*_steps(report)])


def grade(figures: Figures | BandFigures) -> str:
    """How far predictions of a class can be relied on, by its IoU."""
    if figures.status not in (OK, NEVER_CORRECT) or figures.iou is None:
        return UNKNOWN
    iou = round(figures.iou, 2)  # as the page shows it
    return RELIABLE if iou >= RELIABLE_IOU else MIXED if iou >= MIXED_IOU else UNRELIABLE


def _headline(report: Report) -> str:
    if not report.overall.support:
        return "No labelled point was scored, so this report says nothing about the model's accuracy."
    judged = len(report.classes) - len(_graded(report, UNKNOWN))
    return (
        f"The model gives {percent(report.overall.accuracy)} of the labelled points the right class. "
        f"It is reliable for {len(_graded(report, RELIABLE))} of the {counted(judged, 'class')} "
        "that could be judged."
    )


def _graded(report: Report, wanted: str) -> list[str]:
    return [name for name, figures in report.classes.items() if grade(figures) == wanted]


def _grades(report: Report) -> dict[str, list[str]]:
    grades = {}
    for wanted in RELIABLE, MIXED, UNRELIABLE:
        names = sorted(_graded(report, wanted), key=lambda name: -(report.classes[name].iou or 0))
        grades[wanted] = [name + _reach(name, wanted, report.range_bands) for name in names]
    return grades


def _reach(name: str, overall: str, bands: list[RangeBand]) -> str:
    """How far out a class is reliable, where that differs from its overall grade."""
    known = [band for band in bands if grade(band.classes[name]) != UNKNOWN]
    good = next((n for n, band in enumerate(known) if grade(band.classes[name]) != RELIABLE), len(known))
    if good in (0, len(known)):
        return ""
    return f" ({'' if overall == RELIABLE else 'reliable '}up to {known[good - 1].end:g} m)"


def _warnings(report: Report) -> Iterator[str]:
    overall = report.overall
    for flaw in flaws(report).values():
        yield f"These scores may be too good: {flaw}."
    for name, figures in report.classes.items():
        if (trusted := figures.trusted) and trusted.broken:
            yield (
                f"The promised precision is not kept for {name}: promised {percent(trusted.promised)}, "
                f"getting {percent(trusted.precision)}."
            )
    if unlabelled := report.scans.get("unlabelled"):
        yield f"Not scored, for lack of labels: {counted(unlabelled, 'scan')}."
    yield from report.warnings
    yield from report.drift.values()
    if nan := max(overall.nan_uncertainties.values(), default=0):
        yield f"{nan:,} uncertainties were NaN. They count as the most uncertain."
    if blind := [name for name in report.worst_first() if _is_blind(report.classes[name])]:
        yield f"The model's uncertainty gives little warning of its errors on: {', '.join(blind)}."
    if overall.support and not report.has_uncertainty:
        yield (
            "These predictions are labels alone. AUSE and the other measures of uncertainty need "
            "probabilities, logits or an uncertainty for each point."
        )


def _is_blind(figures: Figures) -> bool:
    skill = figures.value("skill")
    return skill is not None and skill < FAIR_SKILL


def _steps(report: Report) -> Iterator[str]:
    overall = report.overall
    if not overall.support:
        yield "Evaluate labelled scans. On a drive without labels, `ause survey` picks the scans to label."
        if not report.drift:
            yield "If this drive was healthy, give it to the monitor as its `baseline`, to detect drift."
        return
    if report.confident_errors:
        yield (
            f"Have the labelling team check the {counted(len(report.confident_errors), 'finding')} below, "
            "fill in the verdicts in findings.csv, and correct the labels with `ause relabel`."
        )
    if weak := _graded(report, UNRELIABLE):
        yield (
            f"Do not depend on the model for {', '.join(weak)}. To improve it, label more examples and "
            "fine-tune it with `ause train`."
        )
    trusted = [figures.trusted for figures in report.classes.values() if figures.trusted]
    if any(each.broken for each in trusted):
        yield "Run `ause calibrate` again, on labelled scans like these."
    elif report.has_uncertainty and not trusted:
        wrong = (overall.ece or 0) > HIGH_ECE
        reason = f"The stated confidence is off by {percent(overall.ece)} on average. " if wrong else ""
        yield f"{reason}To mark the points that reach a chosen precision, run `ause calibrate`."
    if overall.scans < FEW_SCANS:
        yield f"Evaluate more scans, from other places: all this rests on {counted(overall.scans, 'scan')}."
