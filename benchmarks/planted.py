"""Wrong labels, planted throughout a drive at random."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ause_ros.findings import cells
from ause_ros.metrics.points import ScanInfo, ScoredPoints

LEAST_POINTS = 100  # of a planted error, over the whole drive
LEAST_RIGHT = 0.8  # the share of them that the model has right beforehand
OBJECT_SIZE = 6.0  # m; a connected region of one label that is larger gives a patch instead
PATCH_RADII = (0.5, 2.0)  # m
Drive = list[tuple[ScanInfo, ScoredPoints]]


@dataclass(frozen=True)
class Plant:
    points: np.ndarray  # indices into all points of the drive, scan after scan
    was: int  # class indices
    now: int


class Planter:
    """Chooses objects and patches in the fixed frame. Each class is drawn equally often."""

    def __init__(self, drive: Drive) -> None:
        self.drive = drive
        self.starts = np.cumsum([0, *(len(points.truth) for _, points in drive)])
        self.truth = np.concatenate([points.truth for _, points in drive])
        self.predicted = np.concatenate([points.predicted for _, points in drive])
        poses = [(scan.pose, points) for scan, points in drive if scan.pose is not None]
        self.xyz = np.vstack(
            [(pose[:3, :3] @ p.xyz + pose[:3, 3:]).T.astype(np.float32) for pose, p in poses]
        )
        keys = np.concatenate([cells.keys_of(p.xyz, pose, p.truth, 0 * p.truth) for pose, p in poses])
        distinct, cell = np.unique(keys, return_inverse=True)
        self.region = cells.components(len(distinct), cells.touching(distinct, 0))[cell]
        members = (np.flatnonzero((self.truth == c) & (keys >= 0)) for c in range(1, self.truth.max() + 1))
        self.members = [own for own in members if len(own) >= LEAST_POINTS]

    def plant(self, count: int, seed: int, confusable: bool = False) -> list[Plant]:
        """The new label is any other class of the drive, or else the model's commonest mistake for it."""
        rng, taken = np.random.default_rng(seed), np.zeros(len(self.truth), bool)
        classes, plants = [int(self.truth[own[0]]) for own in self.members], list[Plant]()
        for own in self._candidates(rng):
            if len(plants) == count:
                break
            if not taken[own].any():
                was, taken[own] = int(self.truth[own[0]]), True
                others = [c for c in classes if c != was]
                mistaken = np.bincount(self.predicted[self.truth == was], minlength=256)[others]
                plants.append(
                    Plant(own, was, others[mistaken.argmax()] if confusable else int(rng.choice(others)))
                )
        return plants

    def relabelled(self, plants: list[Plant]) -> Drive:
        truth = self.truth.copy()
        for plant in plants:
            truth[plant.points] = plant.now
        by_scan = np.split(truth, self.starts[1:-1])
        return [
            (scan, replace(points, truth=own))
            for (scan, points), own in zip(self.drive, by_scan, strict=True)
        ]

    def _candidates(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        for _ in range(2000):
            members = self.members[rng.integers(len(self.members))]
            seed = rng.choice(members)
            own = members[self.region[members] == self.region[seed]]
            xyz = self.xyz[own]
            if np.ptp(xyz[:, :2], axis=0).max() > OBJECT_SIZE:
                own = own[np.linalg.norm(xyz - self.xyz[seed], axis=1) < rng.uniform(*PATCH_RADII)]
            if len(own) >= LEAST_POINTS and np.mean(self.predicted[own] == self.truth[own]) >= LEAST_RIGHT:
                yield own
