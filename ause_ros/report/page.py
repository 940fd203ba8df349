"""report.html: one file, with its plots as SVG and no script."""

from collections.abc import Iterable
from typing import Any

import jinja2

from ause_ros.evaluation.result import Result
from ause_ros.report.colours import FAIR_SKILL, MEASURE_COLOURS, verdict
from ause_ros.report.document import Report
from ause_ros.report.gallery import pictures
from ause_ros.report.tables import figure

GALLERY = 12
LOW_COVERAGE, HIGH_ECE, LOW_IOU = 0.9, 0.1, 0.25


def page(report: Report, result: Result) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ause_ros.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=figure,
        rgb=lambda colour: "#{:02x}{:02x}{:02x}".format(*colour),
        divided=lambda values, by: [value / by for value in values],
        shifted=lambda values, by, sign: [a + sign * b for a, b in zip(values, by, strict=True)],
    )
    environment.globals.update(polyline=_polyline, verdict=verdict, colours=MEASURE_COLOURS)
    hottest = 5 * abs(result.settings.findings.threshold) or 1  # 1 by default, and right at any scale
    return environment.get_template("report.html").render(
        report=report,
        overall=report.overall,
        measures=report.measures,
        ranked=[(name, report.classes[name]) for name in report.worst_first()],
        removed=[1 - kept for kept in report.curves_kept],
        problems=problems(report),
        gallery=[
            (finding, pictures(finding.context, finding.center, result.classes.palette, hottest))
            for finding in result.findings[:GALLERY]
        ],
        palette=dict(zip(result.classes.names, result.classes.colours, strict=True)),
    )


def problems(report: Report) -> list[str]:
    """What is wrong, the gravest first."""
    overall, scans, classes = report.overall, report.scans, report.classes
    scored = [(name, classes[name]) for name in report.worst_first() if classes[name].status == "ok"]
    blind = [
        f"{n} (skill {skill:.2f})"
        for n, e in scored
        if (skill := e.skill["predictive"]) is not None and skill < FAIR_SKILL
    ]
    weak = [f"{n} (IoU {e.iou:.2f})" for n, e in scored if (e.iou or 0) < LOW_IOU]
    unpaired = scans.get("unpaired_predictions", 0), scans.get("unpaired_labels", 0)
    pair = next(iter(report.class_pairs), None)
    found: list[Any] = [
        report.partial and "This report is partial: the run was interrupted.",
        not scans["evaluated"]
        and "No scan was scored, for want of labels. This report can serve as a drift baseline.",
        scans["skipped"] and f"{scans['skipped']} scans were skipped. The first: {report.faults[0].reason}",
        *report.warnings,
        scans["evaluated"]
        and any(unpaired)
        and "{} predictions and {} label clouds found no partner.".format(*unpaired),
        overall.never_correct
        and f"Never correct, and so not in the mean AUSE: {', '.join(overall.never_correct)}.",
        blind and f"Uncertainty hardly tells right from wrong for: {', '.join(blind)}.",
        weak and f"Mostly wrong: {', '.join(weak)}.",
        (overall.coverage or 1) < LOW_COVERAGE
        and f"Only {overall.coverage:.0%} of the points were seen, which flatters AUSE.",
        (overall.ece or 0) > HIGH_ECE and f"Confidence is off by {overall.ece:.2f} on average (ECE).",
        (nan := max(overall.nan_uncertainties.values()))
        and f"{nan} uncertainties were NaN, and count as the most uncertain.",
        pair
        and "The largest confident disagreement is labelled {truth}, predicted {predicted}: "
        "{points:,} points in {findings} findings.".format(**pair),
    ]
    return [problem for problem in found if problem]


def _polyline(xs: Iterable[Any], ys: Iterable[Any]) -> str:
    """Points of 0..1 in a plot of 200 by 120, with y upwards."""
    pairs = ((x, y) for x, y in zip(xs, ys, strict=True) if y is not None)
    return " ".join(f"{200 * x:.1f},{120 * (1 - min(max(y, 0), 1)):.1f}" for x, y in pairs)
