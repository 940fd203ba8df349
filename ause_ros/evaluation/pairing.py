"""Predictions and labels, which arrive apart, paired by stamp."""

import numpy as np

from ause_ros.core.cloud import Cloud

PREDICTIONS, LABELS = "predictions", "labels"
MAX_WAITING = 1000  # clouds of a kind, however small
REMEMBERED = 2**18  # scans: seven hours at 10 Hz


class StampPairer:
    """Whichever comes first waits for the other. Past `memory` bytes, the longest waiting goes."""

    def __init__(self, tolerance: float, memory: int) -> None:
        self._tolerance, self._memory = round(tolerance * 1e9), memory
        self._waiting: dict[str, dict[int, Cloud]] = {PREDICTIONS: {}, LABELS: {}}
        self.received = {PREDICTIONS: 0, LABELS: 0}
        self.paired = 0

    def add(self, kind: str, cloud: Cloud) -> Cloud | None:
        """The partner of `cloud`, if that is here. Otherwise `cloud` waits."""
        self.received[kind] += 1
        others = self._waiting[LABELS if kind == PREDICTIONS else PREDICTIONS]
        nearest = min(others, key=lambda stamp: abs(stamp - cloud.stamp), default=None)
        if nearest is not None and abs(nearest - cloud.stamp) <= self._tolerance:
            self.paired += 1
            return others.pop(nearest)
        own = self._waiting[kind]
        own.pop(cloud.stamp, None)
        own[cloud.stamp] = cloud
        while len(own) > MAX_WAITING:
            del own[next(iter(own))]
        while sum(map(_bytes, self._waiting.values())) > self._memory:
            if len(fuller := max(self._waiting.values(), key=_bytes)) == 1:
                break
            del fuller[next(iter(fuller))]
        return None

    def unpaired(self) -> dict[str, int]:
        """Of each kind, those given up and those still waiting."""
        return {kind: count - self.paired for kind, count in self.received.items()}

    def nearest_miss(self) -> float | None:
        """Seconds between the closest two stamps that wait for each other."""
        predictions, labels = (np.array(list(stamps), np.int64) for stamps in self._waiting.values())
        gaps = np.abs(predictions[:, None] - labels)
        return float(gaps.min() / 1e9) if gaps.size else None

    def restart(self) -> None:
        """For a new run. Waiting labels stay true, but waiting predictions may be another model's."""
        self._waiting[PREDICTIONS].clear()
        self.received, self.paired = {PREDICTIONS: 0, LABELS: len(self._waiting[LABELS])}, 0


def _bytes(clouds: dict[int, Cloud]) -> int:
    return sum(cloud.nbytes for cloud in clouds.values())


class SeenScans:
    """The stamps and fingerprints of the latest scans, in fixed memory."""

    def __init__(self) -> None:
        self._stamps, self._fingerprints = np.zeros((2, REMEMBERED), np.int64)
        self._count, self._latest = 0, -1

    def fingerprint(self, stamp: int) -> int | None:
        """That of the scan with this stamp, if one was seen."""
        if stamp > self._latest:
            return None
        found = np.flatnonzero(self._stamps[: self._count] == stamp)
        return int(self._fingerprints[found[0]]) if len(found) else None

    def add(self, stamp: int, fingerprint: int) -> None:
        slot = self._count % REMEMBERED
        self._stamps[slot], self._fingerprints[slot] = stamp, fingerprint
        self._count, self._latest = self._count + 1, max(self._latest, stamp)
