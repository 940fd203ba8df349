"""Figures for the terminal. Names go in as `Text`, so that none is read as markup."""

from collections.abc import Iterable, Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from ause_ros.metrics.ause import OK
from ause_ros.metrics.figures import Figures, Summary
from ause_ros.metrics.summary import means
from ause_ros.report.colours import verdict

NO_AUSE = (
    "These predictions are labels alone, so there is no AUSE. That needs an uncertainty or a confidence "
    "for each point: save probabilities or logits, or name the cloud's field in fields.predictive."
)


def figure(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:.{digits}f}"


def table(heads: Iterable[str], caption: str = "") -> Table:
    """An empty table, with names in its first column and numbers in the others."""
    first, *rest = heads
    made = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        caption=Text(caption) if caption else None,
        caption_justify="left",
        collapse_padding=True,
    )
    made.add_column(first, no_wrap=True)
    for head in rest:
        made.add_column(head, justify="right")
    return made


def class_table(summary: Summary) -> Table:
    """A row for each class, worst first, and then the means."""
    if summary.has_uncertainty:
        columns = {**{f"AUSE\n{m}": ("ause", m) for m in summary.measures}, "chance": ("chance", "")}
    else:
        columns = {"precision": ("precision", ""), "recall": ("recall", "")}
    last = "skill" if summary.has_uncertainty else "status"
    made = table(["class", "labelled\npoints", "IoU", *columns, last], _caption(summary))

    def add_row(name: str, figures: Figures, points: int | None, style: str = "") -> None:
        skill = figures.skill["predictive"]
        judged = figures.status.replace("_", " ") if skill is None else figure(skill, 2)
        colour = "rgb({},{},{})".format(*verdict(figures.status, skill))
        cells = [figure(figures.value(*column)) for column in [("iou", ""), *columns.values()]]
        made.add_row(
            Text(name), "" if points is None else f"{points:,}", *cells, Text(judged, colour), style=style
        )

    for name in summary.worst_first():
        add_row(name, summary.classes[name], summary.classes[name].labelled)
    made.add_section()
    overall = summary.overall
    ok = {name: figures for name, figures in summary.classes.items() if figures.status == OK}
    points = sum(figures.labelled or 0 for figures in ok.values())
    add_row(f"mean of {len(ok)}", means(ok, summary.measures), points, "bold")
    if never := overall.never_correct:
        points += sum(summary.classes[name].labelled or 0 for name in never)
        made.add_row(f"mean of {len(ok) + len(never)}", f"{points:,}", figure(overall.iou), style="bold")
    return made


def _caption(summary: Summary) -> str:
    overall = summary.overall
    ece = "" if overall.ece is None else f", ECE {overall.ece:.3f}"
    parts = [f"{overall.scans} scans, coverage {figure(overall.coverage)}{ece}."]
    parts.append(
        "Lower AUSE is better. Skill is 1 for a perfect ranking, and 0 for a random one."
        if summary.has_uncertainty
        else NO_AUSE
    )
    if overall.never_correct:
        parts.append("The second mean, the mIoU, also counts the classes that are never correct.")
    if interval := overall.interval:
        ranges = {"mIoU": interval.iou, "mean AUSE": interval.ause["predictive"]}
        if known := [f"{name} {ends[0]:.3f} to {ends[1]:.3f}" for name, ends in ranges.items() if ends]:
            parts.append(f"95% intervals: {', '.join(known)}.")
    return " ".join(parts)


def paper_table(reports: Mapping[str, Summary]) -> Table:
    """The paper's Table I, on its scale, with a column for each report under each head."""
    first = next(iter(reports.values()))
    heads = [f"{head}\n{name}" for head in ("IoU", *first.measures) for name in reports]
    made = table(
        ["class", *heads], "AUSE on the paper's scale: ten times the area, and 0 where never correct."
    )
    for name in [*first.classes, "all"]:
        entries = [r.overall if name == "all" else r.classes[name] for r in reports.values()]
        values = [e.iou for e in entries] + [e.paper_scale[m] for m in first.measures for e in entries]
        made.add_row(Text(name), *(figure(value, 2) for value in values))
    return made
