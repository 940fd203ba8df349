"""Everything that a run has found. Results merge exactly, and are saved whole."""

import json
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ause_ros import __version__
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.evaluation.profile import Profile
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.findings.in_scan import Finding, ranked
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.summary import summarise
from ause_ros.metrics.tally import Tally

FORMAT = 1
FILE = "result.npz"
WORST_SCANS, FAULTS_NAMED = 10, 1000
# What decides the counts. The names of files and fields may differ between merged results.
_BINDING = ("roi.range", "roi.box", "findings.threshold", "findings.min_points")


@dataclass
class Result:
    classes: ClassSet
    settings: EvaluationSettings
    tally: Tally
    profile: Profile
    findings: list[Finding] = field(default_factory=list)  # the best, ranked
    pairs: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict)  # findings, points
    worst_scans: list[dict[str, Any]] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)  # scan, reason
    counts: Counter[str] = field(default_factory=Counter)  # scans that were not scored, by cause
    digest: int = 0  # of the scored scans' labels, in any order
    segmenter: dict[str, Any] = field(default_factory=dict)  # its model and settings, if known
    sources: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # of input that was lost
    notices: dict[str, list[str]] = field(default_factory=dict)  # by kind: a scan, and its doubt
    partial: bool = False

    @classmethod
    def empty(cls, classes: ClassSet, settings: EvaluationSettings) -> "Result":
        tally = Tally.empty(len(classes), settings.fields.measures)
        return cls(classes, settings, tally, Profile.empty(len(classes)))

    @property
    def scans(self) -> int:
        return int(self.tally.scans[0])

    def class_pairs(self) -> list[dict[str, Any]]:
        """The tally of confident errors, with the most points first."""
        pairs = sorted(self.pairs.items(), key=lambda item: (-item[1][1], item[0]))
        return [{"truth": t, "predicted": p, "findings": n, "points": size} for (t, p), (n, size) in pairs]

    def skip(self, scan: str, reason: str) -> None:
        self.counts["skipped"] += 1
        self.faults += [(scan, reason)][: FAULTS_NAMED - len(self.faults)]

    def notice(self, scan: str, doubts: dict[str, str]) -> None:
        """Keep each kind of doubt about the input, from the first scan that raised it."""
        for kind, message in doubts.items():
            if message:
                self.notices[kind] = min(self.notices.get(kind, [scan, message]), [scan, message])

    def keep(
        self,
        findings: list[Finding],
        pairs: dict[tuple[str, str], tuple[int, int]],
        scans: list[dict[str, Any]],
        digest: int,
    ) -> None:
        """Take in the best findings and the worst scans of one scan, or of another result."""
        self.findings = ranked([*self.findings, *findings])[: self.settings.findings.kept]
        for pair, (count, points) in pairs.items():
            before = self.pairs.get(pair, (0, 0))
            self.pairs[pair] = before[0] + count, before[1] + points
        worst = sorted([*self.worst_scans, *scans], key=lambda s: (-s["error_rate"], s["scan"]))
        self.worst_scans = worst[:WORST_SCANS]
        self.digest = (self.digest + digest) % 2**64

    def merge(self, other: "Result") -> "Result":
        ours, theirs = self._terms(), other._terms()
        if differing := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
            raise InputError(f"results that differ in {', '.join(differing)} cannot be merged")
        self.tally.add_packed(other.tally.packed())
        self.profile += other.profile
        self.keep(other.findings, other.pairs, other.worst_scans, other.digest)
        self.faults = sorted([*self.faults, *other.faults])[:FAULTS_NAMED]
        self.counts += other.counts
        self.sources = list(dict.fromkeys([*self.sources, *other.sources]))
        self.warnings = list(dict.fromkeys([*self.warnings, *other.warnings]))
        for kind, (scan, message) in other.notices.items():
            self.notice(scan, {kind: message})
        self.partial |= other.partial
        return self

    def rename(self, name: Callable[[str], str]) -> None:
        """Give every scan another name."""
        self.findings = [replace(finding, scan=name(finding.scan)) for finding in self.findings]
        self.worst_scans = [{**row, "scan": name(row["scan"])} for row in self.worst_scans]
        self.faults = [(name(scan), reason) for scan, reason in self.faults]
        self.notices = {kind: [name(scan), doubt] for kind, (scan, doubt) in self.notices.items()}

    def summary(self, tally: Tally | None = None, full: bool = True) -> Summary:
        """The figures of this result, or of a part of it."""
        return summarise(tally or self.tally, self.classes.names, self.settings.min_points, full)

    def save(self, file: Path) -> None:
        description, arrays = self.__getstate__()
        with replacing(file) as draft, draft.open("wb") as out:
            np.savez(out, description=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: Path) -> "Result":
        """From the file, or from the folder that holds it."""
        file, result = path / FILE if path.is_dir() else path, cls.__new__(cls)
        try:
            with np.load(file) as arrays:
                description = json.loads(arrays["description"].tobytes())
                if (version := description["format"]) == FORMAT:
                    result.__setstate__((description, arrays))
                    return result
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{file} is not a whole saved result: {error}") from error
        raise InputError(f"{file} has format {version}, but this release reads {FORMAT}: upgrade")

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        plain = (
            "worst_scans",
            "faults",
            "counts",
            "digest",
            "segmenter",
            "sources",
            "warnings",
            "notices",
            "partial",
        )
        description = {
            "format": FORMAT,
            "version": __version__,
            "classes": self.classes.to_dict(),
            "settings": self.settings.values(),
            "findings": [finding.plain() for finding in self.findings],
            "pairs": list(self.pairs.items()),
            "plain": {name: getattr(self, name) for name in plain},
        }
        arrays = {f"tally.{name}": packed for name, packed in self.tally.packed().items()}
        arrays.update({f"profile.{name}": counts for name, counts in vars(self.profile).items()})
        for rank, finding in enumerate(self.findings):
            arrays.update({f"indices.{rank}": finding.indices, f"context.{rank}": finding.context})
        return description, arrays

    def __setstate__(self, state: tuple[dict[str, Any], Any]) -> None:
        description, arrays = state
        settings = EvaluationSettings().updated(description["settings"])
        vars(self).update(vars(self.empty(ClassSet.from_dict(description["classes"]), settings)))
        vars(self).update(description["plain"])
        self.counts, self.faults = Counter(self.counts), [(scan, why) for scan, why in self.faults]
        self.pairs = {
            (truth, predicted): (n, points) for (truth, predicted), (n, points) in description["pairs"]
        }
        self.tally.add_packed({name: arrays[f"tally.{name}"] for name in self.tally.packed()})
        self.profile = Profile(**{name: arrays[f"profile.{name}"] for name in vars(self.profile)})
        for rank, plain in enumerate(description["findings"]):
            box = {corner: tuple(plain[corner]) for corner in ("low", "high")}
            own = {name: arrays[f"{name}.{rank}"] for name in ("indices", "context")}
            self.findings.append(Finding(**{**plain, **box, **own}))

    def _terms(self) -> dict[str, Any]:
        values = self.settings.values()
        return {
            "classes": self.classes.names,
            "measures": self.settings.fields.measures,
            "confidence": bool(self.settings.fields.confidence),
            **{name: values[name] for name in _BINDING},
            **{
                k: v
                for k, v in self.segmenter.items()
                if k in ("model", "mc_samples", "logit_samples", "seed")
            },
        }
