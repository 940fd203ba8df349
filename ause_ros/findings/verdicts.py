"""What a labelling team has decided about findings."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ause_ros.findings.finding import ID_SQUARE, PLACE, SCAN, Finding, drive_of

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
    scan: str = ""

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Verdict":
        values: Any = {**plain, "place": tuple(plain["place"])}
        return cls(**values)

    def is_about(self, finding: Finding) -> bool:
        return self.names(finding) or self.lies_at(finding)

    def names(self, finding: Finding) -> bool:
        """It has this id, and the id has not passed to a neighbour in the same square or to another drive."""
        if self.id.casefold() != finding.id.casefold() or self._in_other_drive(finding):
            return False
        if finding.kind != PLACE or not self.place:
            return True
        # One id means one square, so a longer way is a number that a spreadsheet has spoiled.
        return (
            not max(ID_SQUARE / 2, finding.extent / 4) < math.dist(self.place, finding.place) < 2 * ID_SQUARE
        )

    def lies_at(self, finding: Finding) -> bool:
        """Another model draws the same finding a little differently, which may change its id."""
        if not self.place or finding.kind == SCAN or math.dist(self.place, finding.place) >= SAME_PLACE:
            return False
        ours, theirs = (self.truth, self.predicted, self.kind), (*finding.pair, finding.kind)
        return [*map(plain_name, ours)] == [*map(plain_name, theirs)] and not self._in_other_drive(finding)

    def _in_other_drive(self, finding: Finding) -> bool:
        ours, theirs = plain_name(drive_of(self.scan)), plain_name(drive_of(finding.scan))
        return bool(ours and theirs and ours != theirs)


@lru_cache(maxsize=1024)
def plain_name(text: str) -> str:
    """For comparing what people type: `Traffic sign` is `traffic-sign`."""
    return " ".join(text.casefold().replace("-", " ").replace("_", " ").lstrip("'").split())
