"""The monitor's recent window: the totals now, less the totals some scans ago."""

from collections import deque

import numpy as np

from ause_ros.evaluation.result import Result
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.tally import Packed

STEPS = 4  # the window's start moves on in this many steps a window


class Window:
    """Holds the last `size` scans, and up to one step more."""

    def __init__(self, size: int) -> None:
        self._size, self._step = size, -(-size // STEPS)
        self._earlier: deque[tuple[int, Packed]] = deque(maxlen=STEPS + 1)  # scans so far, and their tally

    def note_scan(self, result: Result) -> None:
        """Call this after each scan that `result` has scored."""
        if result.scans % self._step == 0:
            self._earlier.append((result.scans, result.tally.coarse().packed()))

    def summary(self, result: Result) -> Summary | None:
        """None while the window still holds the whole run."""
        if (start := self._start(result)) is None:
            return None
        tally = result.tally.coarse()
        tally.add_packed(start, sign=-1)
        return result.summary(tally, full=False)

    def trusted(self, result: Result) -> np.ndarray | None:
        """The window's `Tally.trusted` alone, which takes no time."""
        if (start := self._start(result)) is None:
            return None
        trusted, (places, values) = result.tally.trusted.copy(), start["trusted"]
        trusted.reshape(-1)[places] -= values
        return trusted

    def _start(self, result: Result) -> Packed | None:
        far_enough = [packed for scans, packed in self._earlier if result.scans - scans >= self._size]
        return far_enough[-1] if far_enough else None
