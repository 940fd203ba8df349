"""What a scan is, and what became of each. The monitor, `evaluate`, `merge` and `train` share this."""

import hashlib
import threading
from collections import Counter
from enum import Enum, auto

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.digest import BITS
from ause_ros.core.pairing import points_digest
from ause_ros.core.stamps import EPOCH
from ause_ros.sources.trajectory import SEQUENCE_GAP

UNLABELLED, SKIPPED = -2, -1  # a scored scan has its fingerprint instead, which is 0 or more
# Stamps that the readers make up hold the sequence's number. A copy under another name is the same scan.
_MADE_UP = range(EPOCH, EPOCH + 10**4 * SEQUENCE_GAP)
_RECENT = 4096  # entries that wait in a dictionary before they are sorted into the array


def scan_key(cloud: Cloud, digest: int | None = None) -> int:
    """A scan's identity: 63 bits from its frame, stamp and points. `digest` is its `points_digest`."""
    stamp = cloud.stamp % SEQUENCE_GAP if int(cloud.stamp) in _MADE_UP else cloud.stamp
    text = f"{stamp} {points_digest(cloud) if digest is None else digest} {cloud.frame.lstrip('/')}"
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:8], "little") & BITS


class Outcome(Enum):
    NEW = auto()
    REPEATED = auto()  # it was scored before, with the same predictions and labels
    CHANGED = auto()  # it was scored before, with other predictions or labels


class KeyTable:
    """A mapping between whole numbers, in 16 bytes a key."""

    def __init__(self) -> None:
        self._sorted: np.ndarray = np.zeros((2, 0), np.int64)
        self._recent: dict[int, int] = {}

    def get(self, key: int) -> int | None:
        at = self._place(key)
        return self._recent.get(key) if at is None else int(self._sorted[1, at])

    def raise_to(self, key: int, value: int) -> None:
        before = self.get(key)
        self.put(key, value if before is None else max(before, value))

    def put(self, key: int, value: int) -> None:
        if (at := self._place(key)) is not None:
            self._sorted[1, at] = value
            return
        self._recent[key] = value
        if len(self._recent) >= _RECENT:
            self._sorted, self._recent = self.entries(), {}

    def entries(self) -> np.ndarray:
        """(2, n): the keys in rising order, and their values."""
        recent = np.array(sorted(self._recent.items()), np.int64).reshape(-1, 2).T
        return np.insert(self._sorted, self._sorted[0].searchsorted(recent[0]), recent, axis=1)

    def values(self) -> np.ndarray:
        return np.concatenate([self._sorted[1], np.fromiter(self._recent.values(), np.int64)])

    def add_entries(self, entries: np.ndarray) -> None:
        """Where a key is here already, the higher value stays."""
        both = np.hstack([self.entries(), entries])
        both = both[:, np.lexsort((-both[1], both[0]))]
        first = np.unique(both[0], return_index=True)[1]
        self._sorted, self._recent = np.ascontiguousarray(both[:, first]), {}

    def _place(self, key: int) -> int | None:
        at = int(self._sorted[0].searchsorted(key))
        return at if at < self._sorted.shape[1] and self._sorted[0, at] == key else None


class Ledger:
    """Every scan that came, by its key. Each arrival ends as scored, repeated, skipped or unlabelled.

    The counts do not depend on the order of arrival. Several threads may share one ledger.
    """

    def __init__(self, entries: np.ndarray | None = None, arrivals: int = 0) -> None:
        self.arrivals = arrivals
        self._table, self._lock = KeyTable(), threading.Lock()
        if entries is not None:
            self._table.add_entries(entries)

    def arrive(self, key: int) -> bool:
        """Count an arrival, and say whether it is the scan's first. It is unlabelled until it is scored."""
        with self._lock:
            first = self._table.get(key) is None
            self._table.raise_to(key, UNLABELLED)
            self.arrivals += 1
        return first

    def skip(self, key: int) -> bool:
        """Note that a scan could not be scored, and say whether that is news."""
        with self._lock:
            news = self._table.get(key) == UNLABELLED
            self._table.raise_to(key, SKIPPED)
        return news

    def unskip(self, key: int) -> None:
        with self._lock:
            if self._table.get(key) == SKIPPED:
                self._table.put(key, UNLABELLED)

    def claim(self, key: int, fingerprint: int) -> Outcome:
        """Ask to score a scan. Only a `NEW` one may be, and it then counts as scored."""
        with self._lock:
            before = self._table.get(key)
            if before is not None and before > SKIPPED:
                return Outcome.REPEATED if before == fingerprint else Outcome.CHANGED
            self._table.raise_to(key, fingerprint)
        return Outcome.NEW

    def counts(self) -> Counter[str]:
        """The arrivals that were not scored, by cause."""
        values = self._table.values()
        return Counter(
            skipped=int(np.sum(values == SKIPPED)),
            unlabelled=int(np.sum(values == UNLABELLED)),
            repeated=self.arrivals - len(values),
        )

    def entries(self) -> np.ndarray:
        """(2, n): each scan's key, and its state or fingerprint."""
        return self._table.entries()

    def scored_in_both(self, other: "Ledger") -> int:
        """How many scans both ledgers have scored."""
        ours, theirs = (keys[states > SKIPPED] for keys, states in (self.entries(), other.entries()))
        return len(np.intersect1d(ours, theirs))

    def shared_with(self, other: "Ledger") -> np.ndarray:
        """This ledger's `entries` for the scans that `other` has too."""
        ours = self.entries()
        return ours[:, np.isin(ours[0], other.entries()[0])]

    def without(self, known: np.ndarray) -> "Ledger":
        """A copy without the `known` entries that this ledger began with, unless their state has changed."""
        ours = self.entries()
        at = ours[0].searchsorted(known[0])
        return Ledger(np.delete(ours, at[ours[1, at] == known[1]], axis=1), self.arrivals)

    def merge(self, other: "Ledger") -> None:
        self._table.add_entries(other.entries())
        self.arrivals += other.arrivals
