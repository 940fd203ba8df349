"""What a labelling team has decided about findings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ause_ros.findings.finding import SCAN, Finding

LABEL, MODEL = "label", "model"  # the side that is wrong
SAME_PLACE = 1.0  # m between the centres of a judged finding and one that counts as the same


@dataclass(frozen=True)
class Verdict:
    """One judged row of findings.csv. The fields after `verdict` are empty where the row lacks them."""

    id: str
    verdict: str  # as typed: LABEL, MODEL or the name of a class
    line: int
    truth: str = ""
    predicted: str = ""
    kind: str = ""
    place: tuple[float, ...] = ()

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Verdict":
        values: Any = {**plain, "place": tuple(plain["place"])}
        return cls(**values)

    def is_about(self, finding: Finding) -> bool:
        """By id, or else by place: another model draws the same finding a little differently."""
        if self.id.casefold() == finding.id.casefold():
            return True
        ours, theirs = (self.truth, self.predicted, self.kind), (*finding.pair, finding.kind)
        if (
            not self.place
            or finding.kind == SCAN
            or list(map(plain_name, ours)) != list(map(plain_name, theirs))
        ):
            return False
        return bool(np.linalg.norm(np.subtract(self.place, finding.place)) < SAME_PLACE)


def plain_name(text: str) -> str:
    """For comparing what people type: `Traffic sign` is `traffic-sign`."""
    return " ".join(text.casefold().replace("-", " ").replace("_", " ").lstrip("'").split())
