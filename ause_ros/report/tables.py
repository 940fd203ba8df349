"""Figures for the terminal. Names go in as `Text`, so that none is read as markup."""

from collections.abc import Iterable, Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from ause_ros.metrics.figures import Summary
from ause_ros.report.colours import verdict


def figure(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:.{digits}f}"


def table(heads: Iterable[str], caption: str = "") -> Table:
    first, *rest = heads
    made = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        caption=Text(caption),
        caption_justify="left",
        collapse_padding=True,
    )
    made.add_column(first, no_wrap=True)
    for head in rest:
        made.add_column(head, justify="right")
    return made


def class_table(summary: Summary) -> Table:
    """Worst first."""
    overall = summary.overall
    measures = list(overall.ause)
    caption = f"{overall.scans} scans, coverage {figure(overall.coverage)}, "
    caption += f"ECE {figure(overall.ece)}. "
    caption += "Lower AUSE is better; skill 1 is the oracle and 0 a coin."
    if overall.never_correct:
        caption += f" Never correct, and not in the mean AUSE: {', '.join(overall.never_correct)}."
    made = table(["class", "points", "IoU", *(f"AUSE\n{m}" for m in measures), "chance", "skill"], caption)
    rows = [(name, summary.classes[name]) for name in summary.worst_first()]
    for name, entry in [*rows, (f"mean of {overall.classes}", overall)]:
        skill = entry.skill["predictive"]
        areas = [figure(entry.ause[m]) for m in measures]
        judged = entry.status.replace("_", " ") if skill is None else figure(skill, 2)
        style = "rgb({},{},{})".format(*verdict(entry.status, skill))
        if entry is overall:
            made.add_section()
        cells = f"{entry.support:,}", figure(entry.iou), *areas, figure(entry.chance)
        made.add_row(Text(name), *cells, Text(judged, style), style="bold" if entry is overall else "")
    return made


def paper_table(reports: Mapping[str, Summary]) -> Table:
    """The paper's Table I, on its scale, with a column for each report under each head."""
    first = next(iter(reports.values()))
    measures = list(first.overall.ause)
    heads = [f"{head}\n{name}" for head in ("IoU", *measures) for name in reports]
    made = table(
        ["class", *heads], "AUSE on the paper's scale: ten times the area, and 0 where never correct."
    )
    for name in [*first.classes, "all"]:
        entries = [r.overall if name == "all" else r.classes[name] for r in reports.values()]
        values = [e.iou for e in entries] + [e.paper_scale[m] for m in measures for e in entries]
        made.add_row(Text(name), *(figure(value, 2) for value in values))
    return made
