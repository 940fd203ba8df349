"""Limits on a report, for CI."""

import operator
import re
from collections.abc import Collection
from dataclasses import dataclass

from ause_ros.core.errors import InputError
from ause_ros.metrics.ause import NEVER_CORRECT, OK
from ause_ros.metrics.figures import Figures, Summary
from ause_ros.metrics.summary import means
from ause_ros.report.compare import Comparison
from ause_ros.report.document import Report
from ause_ros.report.flaws import FLAWS, flaws

_OVERALL_ONLY = ("accuracy", "coverage")
_METRICS = "|".join(
    ("iou", "precision", "recall", "ece", "trusted_precision", "trusted_share", *_OVERALL_ONLY)
)
_GATE = re.compile(
    r"\s*(?:(?P<name>.+?)\s*:)?\s*(?:(?P<promise>promise)|"
    rf"(?:(?P<ranking>ause|skill)(?:_(?P<measure>predictive|model|data))?|(?P<metric>{_METRICS}))"
    r"(?P<change>_change)?\s*(?P<test>[<>]=?)\s*(?P<limit>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))\s*",
    re.IGNORECASE,
)
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# AUSE is small where nearly every point is wrong, because little order is left to get right.
MIN_IOU, MIN_ACCURACY = 0.1, 0.5
COMMON = 0.01  # of the labelled points: a class this common must reach MIN_IOU for an overall AUSE gate


@dataclass(frozen=True)
class Gate:
    """`[CLASS:]METRIC OPERATOR NUMBER`, or `[CLASS:]promise`."""

    text: str
    name: str | None  # of a class; None for all classes
    metric: str
    measure: str = "predictive"
    change: bool = False  # it judges B − A, and not B
    test: str = ""
    limit: float = 0.0

    @classmethod
    def parse(cls, text: str) -> "Gate":
        if not (m := _GATE.fullmatch(text)):
            raise InputError(
                f"cannot read the gate {text!r}: "
                "write it as 'ause<=0.1', 'car:iou>=0.6', 'skill_change>=-0.02' or 'promise'"
            )
        name = None if m["name"] == "all" else m["name"]
        if m["promise"]:
            return cls(text, name, "promise")
        metric, measure = (m["ranking"] or m["metric"]).lower(), (m["measure"] or "predictive").lower()
        if name and metric in _OVERALL_ONLY:
            raise InputError(f"cannot read the gate {text!r}: {metric} is over all classes, not of one")
        return cls(text, name, metric, measure, bool(m["change"]), m["test"], float(m["limit"]))

    def failure(self, report: Report, comparison: Comparison | None, waived: Collection[str]) -> str:
        """Why `report` fails, or nothing if it passes. In a `comparison`, it is the second report."""
        compared = comparison if self.change else None
        for side, each in [("", report), *([("in A, ", compared.before)] if compared else [])]:
            for kind, flaw in flaws(each).items():
                if kind not in waived and kind != self.metric:  # a gate on coverage sets its own limit
                    return side + flaw + (f" (--waive {kind} to accept that)" if kind in FLAWS else "")
        known = comparison and self.name in comparison.summaries[1].classes
        summary = (
            comparison.summaries[1] if comparison and known and self.name not in report.classes else report
        )
        if self.metric == "promise":
            return self._broken_promise(summary)
        if misleading := self._misleading(summary, waived):
            return misleading
        entries = compared.figures(self.name) if compared else [self._figures(summary, waived)]
        values = [each.value(self.metric, self.measure) if each.status == OK else None for each in entries]
        if None in values:
            causes = [each.status if each.status != OK else f"without {self.metric}" for each in entries]
            return f"no score: {self.name or 'the mean'} is {' and '.join(dict.fromkeys(causes))}"
        *earlier, found = (value for value in values if value is not None)
        found -= sum(earlier)
        return "" if _TESTS[self.test](found, self.limit) else f"it is {found:.4f}"

    def _figures(self, summary: Summary, waived: Collection[str]) -> Figures:
        if self.name:
            return summary.classes[self.name]
        if self.metric not in ("iou", "precision", "recall", "ause", "skill"):
            return summary.overall
        classes = summary.classes.items()
        counted = {n: each for n, each in classes if not (n in waived and each.status == NEVER_CORRECT)}
        return means(counted, summary.measures)

    def _misleading(self, summary: Summary, waived: Collection[str]) -> str:
        """Why the figure would look better than the model is."""
        overall = summary.overall
        never = [name for name in overall.never_correct if name not in waived]
        if never and not self.name and self.metric not in _OVERALL_ONLY:
            return f"never correct: {', '.join(never)} (--waive a class to pass over it)"
        if self.metric != "ause":
            return ""
        if not self.name and (accuracy := overall.accuracy or 0) < MIN_ACCURACY:
            return f"only {accuracy:.0%} of the points are right, so a low AUSE means nothing"
        sizes = dict(zip(summary.classes, map(sum, summary.confusion), strict=False))
        common = [name for name, size in sizes.items() if size >= COMMON * overall.support]
        judged = {name: summary.classes[name] for name in ([self.name] if self.name else common)}
        wrong = [
            f"{name} (IoU {each.iou:.2f})"
            for name, each in judged.items()
            if each.status == OK and (each.iou or 0) < MIN_IOU and name not in waived
        ]
        if wrong:
            return (
                f"nearly always wrong, which lowers AUSE: {', '.join(wrong)} (--waive a class to accept that)"
            )
        return ""

    def _broken_promise(self, summary: Summary) -> str:
        trusted = (summary.classes[self.name] if self.name else summary.overall).trusted
        if trusted is None or trusted.promised is None:
            return "nothing was promised: use a model from `ause calibrate`, or set `promise`"
        if not trusted.points:
            return "no labelled point was trusted"
        return "; ".join(summary.broken_promises(self.name))


def check_gates(gates: list[Gate], waived: list[str], classes: Collection[str], comparing: bool) -> None:
    """Refuse, before any work, gates and waivers that could have no effect."""
    if waived and not gates:
        raise InputError("--waive has no effect without --gate")
    named = [*(gate.name for gate in gates if gate.name), *(name for name in waived if name not in FLAWS)]
    if strangers := [name for name in named if name not in classes]:
        raise InputError(
            f"no class {strangers[0]!r}: the classes are {', '.join(classes)}. "
            f"--waive also takes {', '.join(FLAWS)}"
        )
    if not comparing and (changes := [gate.text for gate in gates if gate.change]):
        raise InputError(f"the gate {changes[0]!r} needs two reports: use `ause compare`")
