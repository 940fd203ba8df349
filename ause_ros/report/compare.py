"""Two reports side by side."""

from collections.abc import Iterator
from functools import cached_property

from rich.table import Table
from rich.text import Text

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.metrics.ause import OK
from ause_ros.metrics.figures import Figures, Summary
from ause_ros.metrics.intervals import Change, Replicates, change
from ause_ros.metrics.summary import means
from ause_ros.report.common_classes import in_common_classes
from ause_ros.report.document import Report
from ause_ros.report.flaws import flaws
from ause_ros.report.tables import figure, table

_DIGITS = {"iou": 2, "ause": 3, "skill": 2}
_UNIMPORTANT = {"model", "classes", "label_classes", "findings.shown", "findings.kept", "pairing.tolerance"}


class Comparison:
    """Report A, `before`, against report B, `after`. `coarse` says how the classes of two sets relate."""

    def __init__(self, before: Report, after: Report, coarse: ClassSet | None = None) -> None:
        self.before, self.after = before, after
        self.summaries: tuple[Summary, Summary] = in_common_classes(before, after, coarse)
        a, b = ({n for n, each in side.classes.items() if each.status == OK} for side in self.summaries)
        self.common = [name for name in self.summaries[0].classes if name in a & b]  # have a score in both

    def figures(self, name: str | None) -> list[Figures]:
        """Of A and of B: one class, or for None the mean over the classes that have a score in both."""
        if name:
            return [side.classes.get(name, Figures(ause={}, skill={})) for side in self.summaries]
        measures = [m for m in self.before.measures if m in self.after.measures]
        return [
            side.overall.with_means(means({n: side.classes[n] for n in self.common}, measures))
            for side in self.summaries
        ]

    def table(self) -> Table:
        heads = [f"{metric}\n{side}" for metric in ("IoU", "AUSE", "skill") for side in ("A", "B", "B−A")]
        made = table(["class", *heads])
        for name in [*{**self.summaries[0].classes, **self.summaries[1].classes}, None]:
            entries = self.figures(name)
            if any(each.iou is not None for each in entries):
                if name is None:
                    made.add_section()
                cells = (cell for metric in _DIGITS for cell in self._cells(name, entries, metric))
                made.add_row(Text(name or f"mean of {len(self.common)}"), *cells)
        return made

    def notes(self) -> Iterator[str]:
        """What a reader must know beside the table."""
        sides = {"A": self.before, "B": self.after}
        yield "AUSE and skill are of the predictive uncertainty."
        yield "The mean is over the classes that have a score in both."
        yield self._noise_note()
        for side, report in sides.items():
            scans, coverage = report.scans.get("evaluated", 0), figure(report.overall.coverage)
            yield f"{side}: {scans} scans, coverage {coverage}"
            yield from (f"warning: in {side}, {flaw}" for flaw in flaws(report).values())
        if merged := [name for name in self.common if not self._is_original(name)]:
            yield f"merged for this comparison, and so without AUSE: {', '.join(merged)}"
        a, b = (summary.classes for summary in self.summaries)
        for word, side, has, lacks in ("lost", "B", a, b), ("gained", "A", b, a):
            for name in (name for name in has if has[name].status == OK and name not in self.common):
                yield f"{word}: {name} is {lacks[name].status if name in lacks else 'not a class'} in {side}"
        yield from self._differences()

    def _cells(self, name: str | None, entries: list[Figures], metric: str) -> list[str]:
        (a, b), digits = (each.value(metric) for each in entries), _DIGITS[metric]
        if a is None or b is None:
            return [figure(a, digits), figure(b, digits), "– "]
        noise = self._change([name] if name else self.common, metric)
        return [
            figure(a, digits),
            figure(b, digits),
            f"{b - a:+.{digits}f}{'*' if noise and noise.beyond_noise else ' '}",
        ]

    def _change(self, names: list[str], metric: str) -> Change | None:
        if self._replicates is None or not all(map(self._is_original, names)):
            return None
        return change(*self._replicates, names, metric)

    def _is_original(self, name: str) -> bool:
        pairs = zip(self.summaries, (self.before, self.after), strict=True)
        return all(side.classes.get(name) is report.classes.get(name) for side, report in pairs)

    @cached_property
    def _replicates(self) -> tuple[Replicates, Replicates] | None:
        if not (self.before.stretches and self.after.stretches):
            return None
        try:
            return Replicates.from_plain(self.before.stretches), Replicates.from_plain(self.after.stretches)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"the `stretches` of a report are damaged: {error!r}") from error

    def _noise_note(self) -> str:
        if self._replicates is None:
            return "Changes cannot be told from noise: a report is from a release that kept no stretches."
        found = next(filter(None, (self._change([name], "iou") for name in self.common)), None)
        if found is None:
            return "Changes cannot be told from noise: there are too few scans."
        count = len(self._replicates[0].stretches)
        how = (
            f"paired over {count} stretches of the same scans"
            if found.paired
            else "unpaired, as the scans differ"
        )
        return f"* marks a change that is beyond noise, at 95% ({how})."

    def _differences(self) -> Iterator[str]:
        a, b = self.before, self.after
        exact = a.labels_digest and b.labels_digest
        same = a.labels_digest == b.labels_digest if exact else a.scans_digest == b.scans_digest
        if list(a.classes) != list(b.classes):
            yield "the class sets differ, so it is not known whether the scans and labels are the same"
        elif not same:
            yield "the scans or labels differ"
        for ours, theirs in (a.segmenter, b.segmenter), (a.settings, b.settings):
            for name in ours:
                if name in theirs and name not in _UNIMPORTANT and ours[name] != theirs[name]:
                    yield f"{name} differs: {ours[name]!r} in A, {theirs[name]!r} in B"
