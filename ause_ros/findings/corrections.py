"""From verdicts to corrected labels."""

from dataclasses import dataclass

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.label_map import LabelMap
from ause_ros.findings.across_scans import Candidate
from ause_ros.findings.audit import Audit
from ause_ros.findings.finding import Finding, drive_of
from ause_ros.findings.regions import LabelledScan, Region, region_of
from ause_ros.findings.verdicts import LABEL, MODEL, Verdict, plain_name

_SAME_SCANS = "give the scans and labels that this result was made from"
_ROUNDING = 0.01  # m
_UNLABELLED = ("unlabelled", "unlabeled")


@dataclass
class Correction:
    """What one verdict changes, and how much it has changed so far."""

    finding: Finding
    name: str  # of the new class
    label_id: int
    region: Region | None  # None without poses: then only the finding's own points change
    scans: int = 0
    points: int = 0


class Corrector:
    """Applies verdicts on the findings of `audit` to labels, scan by scan."""

    def __init__(self, audit: Audit, verdicts: list[Verdict], label_map: LabelMap) -> None:
        self.label_map = label_map
        self.corrections: list[Correction] = []
        self._recognised: set[str] = set()  # drives in which a finding's best scan was found again
        for verdict, finding, candidate in _judged(audit, verdicts):
            name, label_id = self._target(verdict, finding)
            if name != finding.truth:
                region = region_of(candidate) if candidate else None
                self.corrections.append(Correction(finding, name, label_id, region))

    def __call__(self, scan: str, xyz: np.ndarray, labels: np.ndarray, pose: np.ndarray | None) -> np.ndarray:
        """Corrected copies of the uint32 `labels` of (3, N) points. `scan` is its name in the audit."""
        truth = self.label_map.merged_of_label[self.label_map.labels.indices(labels)]
        corrected = labels.copy()
        placed = None if pose is None else LabelledScan(xyz, truth, labels >> 16, pose)
        own = [each for each in self.corrections if drive_of(each.finding.scan) == drive_of(scan)]
        taken = np.zeros(len(labels), bool)  # where regions overlap, the better finding decides
        for correction in own:
            mask = correction.region(placed) if correction.region and placed else np.zeros_like(taken)
            if correction.finding.scan == scan:
                self._check(correction, xyz, truth, placed is not None)
                self._recognised.add(drive_of(scan))
                mask[correction.finding.indices] = True
            mask &= ~taken
            taken |= mask
            corrected[mask] = labels[mask] >> 16 << 16 | correction.label_id
            changed = int(np.count_nonzero(corrected[mask] != labels[mask]))
            correction.scans += changed > 0
            correction.points += changed
        return corrected

    def finish(self) -> None:
        """Raise if labels were changed in scans that cannot be told to be the evaluated ones."""
        for correction in self.corrections:
            finding = correction.finding
            if correction.points and drive_of(finding.scan) not in self._recognised:
                raise InputError(f"scan {finding.scan}, which shows {finding.id}, is missing: {_SAME_SCANS}")

    def _target(self, verdict: Verdict, finding: Finding) -> tuple[str, int]:
        """The name and label id of the class that a verdict asks for."""
        labels, merged = self.label_map.labels, self.label_map.merged
        ids = labels.id_of_index[1:].tolist()
        first_ids = dict(zip(labels.names, ids, strict=True))
        for index, id_ in zip(self.label_map.merged_of_label[1:], ids, strict=True):
            first_ids.setdefault(merged.names[index - 1], id_)  # a merged class: its first label class
        known = dict.fromkeys(_UNLABELLED, (_UNLABELLED[0], labels.no_prediction))
        known.update({plain_name(name): (name, id_) for name, id_ in first_ids.items()})
        wanted = finding.predicted if plain_name(verdict.verdict) == LABEL else verdict.verdict
        if plain_name(wanted) not in known:
            raise InputError(
                f"line {verdict.line} of the verdicts: the labels have no class {wanted!r}. "
                f"A verdict is {LABEL}, {MODEL}, unlabelled or one of {', '.join(first_ids)}"
            )
        return known[plain_name(wanted)]

    def _check(self, correction: Correction, xyz: np.ndarray, truth: np.ndarray, posed: bool) -> None:
        """A finding's best scan must be the one that was evaluated."""
        finding = correction.finding
        if correction.region and not posed:
            raise InputError(f"scan {finding.scan} had a pose when it was evaluated, and has none now")
        labelled = truth == self.label_map.merged.index(finding.truth)
        low, high = np.array([finding.low, finding.high])[:, :, None]
        in_box = labelled & ((low - _ROUNDING <= xyz) & (xyz <= high + _ROUNDING)).all(axis=0)
        if (
            not in_box.any()
            or finding.indices.max(initial=0) >= len(truth)
            or not in_box[finding.indices].all()
        ):
            raise InputError(
                f"scan {finding.scan} has no points labelled {finding.truth} where {finding.id} lies: "
                f"{_SAME_SCANS}"
            )


def _judged(audit: Audit, verdicts: list[Verdict]) -> list[tuple[Verdict, Finding, Candidate | None]]:
    """The verdicts that change a label, each with its finding, in the order of the findings."""
    changing = [verdict for verdict in verdicts if plain_name(verdict.verdict) != MODEL]
    findings = list(audit.everything()) if changing else []
    ranks = {finding.id.casefold(): rank for rank, (finding, _) in enumerate(findings)}
    named = {
        v: n for v in verdicts if (n := ranks.get(v.id.casefold())) is not None and v.names(findings[n][0])
    }
    taken, matched = set(named.values()), []
    for verdict in changing:
        by_place = (n for n, (found, _) in enumerate(findings) if n not in taken and verdict.lies_at(found))
        rank = named[verdict] if verdict in named else next(by_place, None)
        if rank is None:
            raise InputError(
                f"line {verdict.line} of the verdicts: this result has no finding {verdict.id}. "
                "Give the result that listed it, or clear that verdict"
            )
        matched.append((rank, verdict))
    return [(verdict, *findings[rank]) for rank, verdict in sorted(matched, key=lambda entry: entry[0])]
