"""Two reports side by side."""

from dataclasses import dataclass
from typing import Any

from rich.table import Table
from rich.text import Text

from ause_ros.metrics.ause import OK
from ause_ros.metrics.figures import Overall
from ause_ros.metrics.summary import means
from ause_ros.report.document import Report
from ause_ros.report.tables import figure, table

_LIKE_FOR_LIKE = {
    "segmenter": ("seed", "mc_samples", "logit_samples"),
    "settings": ("roi.range", "roi.box", "min_points"),
}


@dataclass(frozen=True)
class Comparison:
    before: Report
    after: Report

    def scored(self, report: Report) -> list[str]:
        return [name for name, entry in report.classes.items() if entry.status == OK]

    @property
    def common(self) -> list[str]:
        return [name for name in self.scored(self.before) if name in self.scored(self.after)]

    def means(self) -> list[Overall]:
        """Of each, over the classes that have a score in both."""
        measures = tuple(m for m in self.before.overall.ause if m in self.after.overall.ause)
        return [means({n: r.classes[n] for n in self.common}, measures) for r in (self.before, self.after)]

    def notes(self) -> list[str]:
        a, b, notes = self.before, self.after, []
        for word, side, has, lacks in ("lost", "B", a, b), ("gained", "A", b, a):
            for name in self.scored(has):
                if name not in self.common:
                    status = lacks.classes[name].status if name in lacks.classes else "not a class"
                    notes.append(f"{word}: {name} is {status} in {side}")
        if a.scans_digest != b.scans_digest:
            notes.append(
                f"the scans or labels differ: {a.scans['evaluated']} in A, {b.scans['evaluated']} in B"
            )
        for part, names in _LIKE_FOR_LIKE.items():
            ours, theirs = getattr(a, part), getattr(b, part)
            differing = (name for name in names if ours.get(name) != theirs.get(name))
            notes += [f"{name} differs: {ours.get(name)} in A, {theirs.get(name)} in B" for name in differing]
        return notes + [f"{side} is partial" for side, report in (("A", a), ("B", b)) if report.partial]

    def table(self) -> Table:
        heads = [f"{metric}\n{side}" for metric in ("IoU", "AUSE", "skill") for side in ("A", "B", "B−A")]
        made = table(
            ["class", *heads],
            "Predictive uncertainty. The mean is over the classes that have a score in both.",
        )
        names = {**self.before.classes, **self.after.classes}
        rows: list[tuple[str, Any]] = [
            (name, [r.classes.get(name) for r in (self.before, self.after)]) for name in names
        ]
        for name, entries in [*rows, (f"mean of {len(self.common)}", self.means())]:
            if any(entry and entry.iou is not None for entry in entries):
                cells = []
                for metric, digits in ("iou", 2), ("ause", 3), ("skill", 2):
                    a, b = (entry.value(metric) if entry else None for entry in entries)
                    change = "–" if a is None or b is None else f"{b - a:+.{digits}f}"
                    cells += [figure(a, digits), figure(b, digits), change]
                made.add_row(Text(name), *cells)
        return made
