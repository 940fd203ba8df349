"""What the scans of one fixed frame have shown so far: votes, sightings and the route."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from ause_ros.findings import cells, votes
from ause_ros.findings.counts import Counts
from ause_ros.findings.in_scan import SIGHTING, Sightings
from ause_ros.metrics.points import ScoredPoints

PROBES = 5  # points of a sighting whose cells are kept
ROW = np.dtype(
    [
        *SIGHTING.descr,
        ("certainty", "f4"),  # from 1/2 to 1
        ("scan", "i4"),  # a position in `Drive.scans`
        ("instance", "u4"),  # 0: none
        ("whole", "?"),  # at least half of that instance's points in the scan have this prediction
        ("probes", "i8", PROBES),  # cell keys
    ]
)
TABLES = ("wrong", "right", "objects", "route")
_MAX_CHUNKS = 256
_SCORE_STEP = 1.12


@dataclass
class Drive:
    wrong: Counts = field(default_factory=Counts)  # votes against the label, by cell and class pair
    right: Counts = field(default_factory=Counts)  # votes for the label
    objects: Counts = field(default_factory=Counts)  # all votes, by instance id << 16 | class pair
    route: Counts = field(default_factory=Counts)  # scans, by the sensor's cell
    anchor: tuple[float, ...] = (np.inf,) * 3  # a position on the route, since cell keys wrap around
    scans: list[tuple[str, np.ndarray]] = field(default_factory=list)  # name and pose, if it has sightings
    chunks: list[np.ndarray] = field(default_factory=list)  # of ROW; never changed in place

    def add(self, points: ScoredPoints, pose: np.ndarray, seen: Sightings, threshold: float) -> np.ndarray:
        """Returns the scan's sightings as ROW, scored by how likely each is a label fault."""
        keys = cells.keys_of(points.xyz, pose, points.truth, points.predicted)
        certainties = votes.certainties(points.uncertainty["predictive"], threshold)
        voting, values = votes.cast(keys, certainties)
        confirms, right = voting == votes.confirming(voting), Counts(len(voting))
        right.add(voting[confirms], values[confirms])
        self.right.add(voting[confirms], values[confirms])
        self.wrong.add(voting[~confirms], values[~confirms])
        self._add_position(pose)

        rows = np.zeros(len(seen.rows), ROW)
        rows[list(SIGHTING.names or ())] = seen.rows
        along = (2 * np.arange(PROBES) + 1) * rows["points"][:, None].astype(int) // (2 * PROBES)
        rows["scan"], rows["probes"] = len(self.scans), keys[seen.indices[seen.starts[:, None] + along]]
        _rescore(rows, right)
        if points.instances is not None:
            self._add_objects(points.instances, keys, certainties, rows)
        if len(rows):
            self.scans.append((seen.scan, pose.copy()))
            self.chunks.append(rows)
        if len(self.chunks) > _MAX_CHUNKS:
            self.chunks = [np.concatenate(self.chunks)]
        return rows

    def merge(self, other: "Drive") -> None:
        for name in TABLES:
            getattr(self, name).merge(getattr(other, name))
        rows = other.rows()
        rows["scan"] += len(self.scans)
        self.anchor = min(self.anchor, other.anchor)
        self.scans += other.scans
        self.chunks.append(rows)

    def copy(self) -> "Drive":
        tables = {name: deepcopy(getattr(self, name)) for name in TABLES}
        return Drive(**tables, anchor=self.anchor, scans=list(self.scans), chunks=list(self.chunks))

    def rows(self) -> np.ndarray:
        """A copy of all sightings."""
        return np.concatenate([np.zeros(0, ROW), *self.chunks])

    def tidy(self, least: int) -> None:
        """Drop the sightings of fewer than `least` points, and sort the rest by scan name."""
        rows = self.rows()
        rows = rows[rows["points"] >= least]
        used = sorted(np.unique(rows["scan"]).tolist(), key=lambda scan: self.scans[scan][0])
        numbers = np.zeros(len(self.scans), np.int32)
        numbers[used] = np.arange(len(used))
        rows["scan"] = numbers[rows["scan"]]
        self.scans = [self.scans[scan] for scan in used]
        self.chunks = [rows[np.lexsort((rows["first"], rows["scan"]))]]

    def positions(self) -> np.ndarray:
        """(N, 3): where the sensor has been, to the nearest cell."""
        return cells.centres(self.route.sorted_items()[0], self.route.level, np.array(self.anchor))

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything, for saving."""
        return {
            **{name: getattr(self, name).packed() for name in TABLES},
            "anchor": np.array(self.anchor),
            "names": np.array([name for name, _ in self.scans], str),
            "poses": np.array([pose for _, pose in self.scans]),
            "rows": self.rows(),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "Drive":
        names, poses, rows = (arrays[prefix + name] for name in ("names", "poses", "rows"))
        return cls(
            **{name: Counts.unpacked(arrays[prefix + name]) for name in TABLES},
            anchor=tuple(arrays[prefix + "anchor"].tolist()),
            scans=list(zip(names.tolist(), poses, strict=True)),
            chunks=[rows],
        )

    def _add_position(self, pose: np.ndarray) -> None:
        self.route.add(cells.cube(pose[:3, 3], 0, 0), np.ones(1, np.int64))
        self.anchor = min(self.anchor, tuple(pose[:3, 3].tolist()))

    def _add_objects(
        self, instances: np.ndarray, keys: np.ndarray, certainties: np.ndarray, rows: np.ndarray
    ) -> None:
        on_object = np.flatnonzero(instances)
        on_object = on_object[keys[on_object] != cells.NO_CELL]
        in_scan = Counts()
        in_scan.add(*votes.cast(object_keys(instances[on_object], keys[on_object]), certainties[on_object]))
        self.objects.merge(in_scan)
        rows["instance"] = instances[rows["first"]]
        rows["whole"] = (
            votes.votes_in(in_scan.get(object_keys(rows["instance"], rows["probes"][:, 0]))) >= 0.5
        )


def _rescore(rows: np.ndarray, right: Counts) -> None:
    """A sighting that stands apart from this scan's `right` votes matters more than a large one."""
    beside = votes.confirming(rows["probes"])[:, :, None] + cells.steps(0)
    confirming = votes.votes_in(right.get(beside).sum(axis=(1, 2))) / PROBES / cells.ON_A_SURFACE
    rows["certainty"], rows["apart"] = rows["score"] / rows["points"], confirming == 0
    score = rows["certainty"] * rows["points"] / (rows["points"] + 100) / (1 + confirming) ** 4
    # In steps, so that a slightly better view of the same thing does not replace the last at every scan.
    rows["score"] = _SCORE_STEP ** np.floor(np.log(score) / np.log(_SCORE_STEP))


def object_keys(instances: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Cell keys with the instance id in place of the cell."""
    return np.asarray(instances.astype(np.int64) << 16 | keys & cells.PAIR)
