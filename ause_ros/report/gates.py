"""Limits on a result, for CI."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ause_ros.core.errors import InputError
from ause_ros.metrics.ause import NEVER_CORRECT, OK
from ause_ros.metrics.figures import Figures
from ause_ros.metrics.summary import means
from ause_ros.report.compare import Comparison
from ause_ros.report.document import Report

_GATE = re.compile(
    r"\s*(?:(?P<name>.+?)\s*:)?\s*(?P<metric>ause|skill|iou)(?:_(?P<measure>predictive|model|data))?"
    r"(?P<change>_change)?\s*(?P<test>[<>]=?)\s*(?P<limit>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*",
    re.IGNORECASE,
)
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Gate:
    text: str
    name: str | None  # of a class; None for the mean
    metric: str
    measure: str
    change: bool  # on B − A, and not on B
    test: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Gate":
        if not (m := _GATE.fullmatch(text)):
            raise InputError(
                f"cannot read the gate {text!r}: "
                "write it as 'ause<=0.1', 'car:iou>=0.6' or 'skill_change>=-0.02'"
            )
        name, measure = (None if m["name"] == "all" else m["name"], (m["measure"] or "predictive").lower())
        return cls(text, name, m["metric"].lower(), measure, bool(m["change"]), m["test"], float(m["limit"]))

    def failure(self, report: Report, before: Report | None, waived: list[str]) -> str:
        """Why `report` fails; nothing if it passes."""
        if strangers := [n for n in filter(None, (self.name, *waived)) if n not in report.classes]:
            raise InputError(f"no class {strangers[0]!r}: the classes are {', '.join(report.classes)}")
        if self.change and before is None:
            raise InputError(f"the gate {self.text!r} needs two results: use `ause compare`")
        if report.partial:
            return "the report is partial"
        if never := [] if self.name else [n for n in report.overall.never_correct if n not in waived]:
            return f"never correct: {', '.join(never)} (--waive a class to pass over it)"
        entries = self._entries(report, before if self.change else None, waived)
        values = [e.value(self.metric, self.measure) if e.status == OK else None for e in entries]
        if None in values:
            return f"no score: {self.name or 'the mean'} is {' and '.join(e.status for e in entries)}"
        *earlier, found = (v for v in values if v is not None)
        found -= sum(earlier)
        return "" if _TESTS[self.test](found, self.limit) else f"it is {found:.4f}"

    def _entries(self, report: Report, before: Report | None, waived: list[str]) -> Sequence[Figures]:
        if self.name:
            return [r.classes.get(self.name, Figures(ause={}, skill={})) for r in (before, report) if r]
        if before:
            return Comparison(before, report).means()
        counted = {n: e for n, e in report.classes.items() if not (n in waived and e.status == NEVER_CORRECT)}
        return [means(counted, tuple(report.overall.ause))]
