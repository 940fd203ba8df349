"""A hash table of sums by key. Sums are integers, so the order of adding does not matter."""

import numpy as np

from ause_ros.core.jit import compiled
from ause_ros.findings import cells

_EMPTY = -1
_MAX_LOAD = 0.7


class Counts:
    """int64 sums under keys that are not negative."""

    def __init__(self, room: int = 0) -> None:
        self.level = 0  # of the cells, where the keys are cells
        self._slots, self._size = _slots(room), 0

    def __len__(self) -> int:
        return self._size

    def add(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Negative keys are skipped."""
        keys, done = cells.coarser(keys, self.level) if self.level else keys, 0
        while True:
            done, self._size = _add(self._slots, self._size, keys, values, done)
            if done == len(keys):
                return
            self._rebuild(2 * self._size)

    def merge(self, other: "Counts") -> None:
        self.coarsen(other.level)
        self.add(*other.items())

    def coarsen(self, level: int) -> None:
        """Sum the cells into those of `level`, if that is higher than the present one."""
        if level > self.level:
            self.level = level
            self._rebuild(self._size // 4)

    def get(self, keys: np.ndarray) -> np.ndarray:
        """0 for a key that was never added."""
        return _get(self._slots, cells.coarser(keys, self.level).ravel()).reshape(keys.shape)

    def items(self) -> tuple[np.ndarray, np.ndarray]:
        """The keys and their sums, in no particular order."""
        return _used(self._slots, self._size)

    def sorted_items(self) -> tuple[np.ndarray, np.ndarray]:
        keys, sums = self.items()
        order = keys.argsort()
        return keys[order], sums[order]

    def packed(self) -> np.ndarray:
        """(2, N + 1) int64, for saving: the level, then the keys over their sums."""
        return np.column_stack([(self.level, 0), np.stack(self.sorted_items())])

    @classmethod
    def unpacked(cls, packed: np.ndarray) -> "Counts":
        counts = cls()
        counts.level = int(packed[0, 0])
        counts.add(*np.ascontiguousarray(packed[:, 1:]))
        return counts

    def _rebuild(self, room: int) -> None:
        old, self._slots, self._size = self._slots, _slots(room), 0
        for part in np.array_split(old, len(old) // 2**16 + 1):  # in parts, to save memory
            self.add(*np.ascontiguousarray(part[part[:, 0] != _EMPTY].T))


def _slots(room: int) -> np.ndarray:
    """(2**n, 2): a key and its sum a row, with room for that many keys."""
    return np.full((1 << max(int(room / _MAX_LOAD) - 1, 255).bit_length(), 2), _EMPTY, np.int64)


@compiled
def _slot(slots: np.ndarray, key: int) -> int:
    mask = len(slots) - 1
    slot = ((key ^ key >> 29) * 0x2545F4914F6CDD1D >> 32) & mask
    while slots[slot, 0] != _EMPTY and slots[slot, 0] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def _add(slots: np.ndarray, size: int, keys: np.ndarray, values: np.ndarray, start: int) -> tuple[int, int]:
    """Adds from `start` on until the table is full. Returns where it stopped, and the new size."""
    room = int(_MAX_LOAD * len(slots))
    for i in range(start, len(keys)):
        if keys[i] < 0:
            continue
        slot = _slot(slots, keys[i])
        if slots[slot, 0] == _EMPTY:
            if size == room:
                return i, size
            slots[slot, 0], slots[slot, 1] = keys[i], 0
            size += 1
        slots[slot, 1] += values[i]
    return len(keys), size


@compiled
def _get(slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
    values = np.zeros(len(keys), np.int64)
    for i in range(len(keys)):
        slot = _slot(slots, keys[i])
        if slots[slot, 0] != _EMPTY:
            values[i] = slots[slot, 1]
    return values


@compiled
def _used(slots: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    keys, values, count = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64), 0
    for slot in range(len(slots)):
        keys[count], values[count] = slots[slot, 0], slots[slot, 1]
        count += slots[slot, 0] != _EMPTY
    return keys[:size], values[:size]
