"""The findings of a whole run. They do not depend on the order of the scans, and merge exactly."""

import copy
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

import numpy as np

from ause_ros.findings.across_scans import Candidate, candidates_of, in_order
from ause_ros.findings.drive import Drive
from ause_ros.findings.drives import Drives
from ause_ros.findings.finding import Finding, Pair, drive_of, make_id
from ause_ros.findings.in_scan import ScanFindings, Sightings
from ause_ros.findings.ranking import ranked
from ause_ros.findings.settings import FindingSettings
from ause_ros.findings.sketch import sketch
from ause_ros.findings.verdicts import Verdict
from ause_ros.findings.views import BestViews
from ause_ros.metrics.points import ScanInfo, ScoredPoints

VIEWS, VIEWS_A_SCAN = 500, 20  # sightings whose points are kept for pictures
SPOT = 2.0  # m; one view of a class pair is kept for each cube of this size


class Audit:
    """Add scans, then ask for `findings`. Scans named `PREFIX/NAME` share a fixed frame by prefix.

    Several threads may `add` to one audit, which takes less memory than one audit each.
    """

    def __init__(self, names: tuple[str, ...], settings: FindingSettings) -> None:
        self.names, self.settings = names, settings
        self.pairs: dict[Pair, tuple[int, int]] = {}  # sightings and their points
        self.judged: list[Verdict] = []
        self.drives = Drives()
        self._posed = self._unposed = 0  # scans
        self._views = BestViews(VIEWS + settings.kept)
        self._singles = BestViews(settings.kept)  # of scans without a pose
        self._listed: list[Finding] | None = None
        self._adding = threading.Lock()

    def leave_out(self, verdicts: list[Verdict]) -> None:
        """Do not list what these verdicts have judged. Call it before the first scan."""
        self.judged = verdicts
        self._singles = BestViews(self.settings.kept + len(verdicts))

    @property
    def note(self) -> str:
        """What a reader must know about missing poses, if anything."""
        if not self._unposed:
            return ""
        some = f"{self._unposed} of {self._unposed + self._posed} scans have no pose"
        return (
            f"{some if self._posed else 'There are no poses'}, so an object is listed once for each scan "
            "that shows it. Poses come from poses.txt with calib.txt, from TF or from an odometry topic."
        )

    def prefixes(self) -> set[str]:
        """Of the drives that have poses or findings."""
        return {*self.drives, *(drive_of(view.scan) for _, view in self._singles)}

    def add(self, scan: ScanInfo, points: ScoredPoints) -> ScanFindings:
        """Returns the best `shown` findings of this scan alone."""
        pose = scan.pose if scan.pose is not None and np.isfinite(scan.pose).all() else None
        seen = Sightings.of(scan.name, points, self.names, self.settings)
        found = seen.best(self.settings.shown)
        if pose is not None:
            seen = seen.widened(points, self.settings)
        with self._adding:
            self._count(found.pairs)
            if pose is None:
                self._unposed += 1
                spots = [f"{scan.name} {first}" for first in seen.rows["first"].tolist()]
                self._keep(self._singles, seen, points, dict(enumerate(spots)))
            else:
                self._posed += 1
                drive = self.drives.setdefault(drive_of(scan.name), Drive())
                rows = drive.add(points, pose, seen, self.settings.threshold)
                self._keep(self._views, replace(seen, rows=rows), points, _spots(rows, pose))
                self.drives.bound()
        return found

    def merge(self, other: "Audit") -> None:
        if other is self:  # shared between the threads of one evaluation
            return
        self.drives.merge(other.drives)
        self._views.merge(other._views)
        self._singles.merge(other._singles)
        self._posed, self._unposed = self._posed + other._posed, self._unposed + other._unposed
        self.judged = list(dict.fromkeys([*self.judged, *other.judged]))
        self._count(other.pairs)

    def rename(self, name: Callable[[str], str]) -> None:
        """Give every scan another name. The scans of one drive must keep a common prefix."""
        for drive in self.drives.values():
            drive.scans = [(name(scan), pose) for scan, pose in drive.scans]
        renamed = {drive_of(name(f"{p}/0" if p else "0")): drive for p, drive in self.drives.items()}
        self.drives = self.drives.replaced(renamed)
        self._views, self._singles = self._views.renamed(name), self._singles.renamed(name)
        self._listed = None

    def copy(self) -> "Audit":
        """A snapshot that another thread may ask for `findings`."""
        copied = copy.copy(self)
        copied.drives = self.drives.replaced({name: drive.copy() for name, drive in self.drives.items()})
        copied.pairs = dict(self.pairs)
        copied._views, copied._singles = self._views.copy(), self._singles.copy()
        return copied

    def findings(self) -> list[Finding]:
        """The best `kept` that have not been judged, ranked."""
        if self._listed is None:
            fresh = (each for each in self.everything() if not any(v.is_about(each[0]) for v in self.judged))
            self._listed = [self._illustrated(*each) for each in islice(fresh, self.settings.kept)]
        return self._listed

    def everything(self) -> Iterator[tuple[Finding, Candidate | None]]:
        """Every finding in ranked order, with its sightings. Those without a pose come last."""
        ids: set[str] = set()
        for finding, candidate in self._ranked():
            identity = finding.id
            while identity in ids:
                identity = make_id(identity, drive_of(finding.scan), np.round(finding.place).tolist())
            ids.add(identity)
            yield replace(finding, id=identity), candidate

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Everything, as data for JSON and as arrays."""
        drives = dict(self.drives.tidy())
        plain = {
            "pairs": sorted(self.pairs.items()),
            "judged": [asdict(verdict) for verdict in self.judged],
            "drives": list(drives),
            "scans": [self._posed, self._unposed],
            "least": self.drives.least,
        }
        arrays = {
            f"drive.{number}.{name}": array
            for number, drive in enumerate(drives.values())
            for name, array in drive.arrays().items()
        }
        for name, views in ("views", self._views), ("singles", self._singles):
            plain[name], own = views.state()
            arrays.update({f"{name}.{key}": array for key, array in own.items()})
        return plain, arrays

    def restore(self, plain: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        """The inverse of `state`, into an empty audit."""
        self._count({(truth, predicted): tuple(sums) for (truth, predicted), sums in plain["pairs"]})
        self.judged = [Verdict.from_plain(verdict) for verdict in plain["judged"]]
        for number, prefix in enumerate(plain["drives"]):
            self.drives[prefix] = Drive.from_arrays(arrays, f"drive.{number}.")
        (self._posed, self._unposed), self.drives.least = plain["scans"], plain["least"]
        self._views = BestViews.from_state(plain["views"], arrays, "views.")
        self._singles = BestViews.from_state(plain["singles"], arrays, "singles.")

    def restore_format_1(self, description: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        """From a result of format 1, which kept a ranked list of single scans' findings."""
        self._count({(truth, predicted): tuple(sums) for (truth, predicted), sums in description["pairs"]})
        self._unposed = int(arrays["tally.scans"][1:].sum())
        for rank, plain in enumerate(description["findings"]):
            indices = arrays[f"indices.{rank}"]
            added = {"total_points": len(indices), "place_low": plain["low"], "place_high": plain["high"]}
            finding = Finding.from_plain({**plain, **added}, indices, arrays[f"context.{rank}"])
            self._singles.offer(f"{finding.scan} {indices[0]}", finding)

    def _illustrated(self, finding: Finding, candidate: Candidate | None) -> Finding:
        if len(finding.context) or candidate is None:
            return finding
        return replace(finding, context=sketch(finding, candidate, len(self.names), self.settings.threshold))

    def _keep(self, views: BestViews, seen: Sightings, points: ScoredPoints, spots: dict[int, str]) -> None:
        scores = seen.rows["score"].tolist()
        for number in sorted(spots, key=scores.__getitem__, reverse=True):
            pair, spot = seen.pairs[number], spots[number]
            if views.may_take(pair, seen.scan, spot, scores[number]):
                views.offer(spot, seen.finding(number, points))
        views.trim()

    def _count(self, pairs: Mapping[Pair, tuple[int, int]]) -> None:
        self._listed = None
        for pair, (sightings, points) in pairs.items():
            before = self.pairs.get(pair, (0, 0))
            self.pairs[pair] = before[0] + sightings, before[1] + points

    def _ranked(self) -> Iterator[tuple[Finding, Candidate | None]]:
        views = {(view.scan, int(view.indices[0])): view for _, view in self._views}
        for candidate in in_order([c for _, drive in self.drives.tidy() for c in candidates_of(drive)]):
            yield candidate.finding(self.names, views), candidate
        for single in ranked(view for _, view in self._singles):
            scan, place = single.scan.rpartition("/")[2], np.floor(single.center).tolist()
            yield replace(single, id=make_id(*single.pair, scan, *place)), None


def _spots(rows: np.ndarray, pose: np.ndarray) -> dict[int, str]:
    """For the best sightings of a scan, a name that sightings of the same thing in other scans share."""
    numbers = np.argsort(-rows["score"], kind="stable")[:VIEWS_A_SCAN]
    centres = (rows["low"][numbers] + rows["high"][numbers]) / 2 @ pose[:3, :3].T + pose[:3, 3]
    cubes = np.floor(centres / SPOT).astype(np.int64).tolist()
    instances = (rows["instance"] * rows["whole"])[numbers].tolist()
    return {
        n: str(instance or cube) for n, instance, cube in zip(numbers.tolist(), instances, cubes, strict=True)
    }
