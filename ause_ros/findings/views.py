"""The best sightings of each class pair, with their points. What is kept does not depend on order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ause_ros.findings.finding import Finding, Pair, drive_of


class BestViews:
    """Keeps the best `depth` of each class pair, with the least depth that gives `wanted` in all.

    Sightings of one drive that are offered under the same `spot` compete for a single entry.
    """

    def __init__(self, wanted: int) -> None:
        self.wanted = self.depth = wanted
        self._by_pair: dict[Pair, dict[tuple[str, str], Finding]] = {}

    def __iter__(self) -> Iterator[tuple[str, Finding]]:
        """Each spot and its sighting, in a fixed order."""
        entries = [(spot, view) for views in self._by_pair.values() for (_, spot), view in views.items()]
        return iter(sorted(entries, key=lambda entry: (entry[1].pair, _rank(entry[1]))))

    def may_take(self, pair: Pair, scan: str, spot: str, score: float) -> bool:
        """False if `offer` would drop such a sighting, which saves building it."""
        views = self._by_pair.get(pair, {})
        if rival := views.get((drive_of(scan), spot)):
            return (-score, scan) <= (-rival.score, rival.scan)
        return len(views) < self.depth or any(
            (-score, scan) <= (-view.score, view.scan) for view in views.values()
        )

    def offer(self, spot: str, view: Finding) -> None:
        """Call `trim` after the last offer."""
        views, key = self._by_pair.setdefault(view.pair, {}), (drive_of(view.scan), spot)
        views[key] = min(views.get(key, view), view, key=_rank)

    def trim(self) -> None:
        sizes = np.array([len(views) for views in self._by_pair.values()], int)
        while self.depth and np.minimum(sizes, self.depth - 1).sum() >= self.wanted:
            self.depth = min(self.depth - 1, int(sizes.max(initial=0)))
        for pair, views in self._by_pair.items():
            if len(views) > self.depth:
                self._by_pair[pair] = dict(sorted(views.items(), key=lambda v: _rank(v[1]))[: self.depth])

    def merge(self, other: "BestViews") -> None:
        for spot, view in other:
            self.offer(spot, view)
        self.trim()

    def copy(self) -> "BestViews":
        copied = BestViews(self.wanted)
        copied.depth, copied._by_pair = self.depth, {pair: dict(v) for pair, v in self._by_pair.items()}
        return copied

    def renamed(self, name: Callable[[str], str]) -> "BestViews":
        other = BestViews(self.wanted)
        for spot, view in self:
            other.offer(spot, replace(view, scan=name(view.scan)))
        other.trim()
        return other

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        entries = list(self)
        plain = {"wanted": self.wanted, "views": [(spot, view.plain()) for spot, view in entries]}
        arrays = {
            f"{name}.{number}": getattr(view, name)
            for number, (_, view) in enumerate(entries)
            for name in ("indices", "context")
        }
        return plain, arrays

    @classmethod
    def from_state(cls, plain: dict[str, Any], arrays: Mapping[str, np.ndarray], prefix: str) -> "BestViews":
        views = cls(plain["wanted"])
        for number, (spot, view) in enumerate(plain["views"]):
            indices, context = arrays[f"{prefix}indices.{number}"], arrays[f"{prefix}context.{number}"]
            views.offer(spot, Finding.from_plain(view, indices, context))
        views.trim()
        return views


def _rank(view: Finding) -> tuple[object, ...]:
    return -view.score, view.scan, view.low
