"""One thread that works on the newest scans, and the latency budget."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
FEWEST_PASSES = 2  # a single pass has no model uncertainty


class Worker(Generic[T]):
    """Calls `prepare` once, and then `work` for each item, on a thread of its own.

    Up to `queue` items wait. One more pushes out the oldest.
    """

    def __init__(self, prepare: Callable[[], None], work: Callable[[T], None], queue: int) -> None:
        self.ready = False  # whether `prepare` has finished
        self.failure: Exception | None = None  # what `prepare` raised
        self._waiting: deque[T] = deque(maxlen=queue)
        self._changed, self._stopped = threading.Condition(), False
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._run, args=(prepare, work), daemon=True)
        self._thread.start()

    def submit(self, item: T) -> bool:
        """Queue an item. Returns whether an older one was dropped for it."""
        with self._changed:
            full = len(self._waiting) == self._waiting.maxlen
            self._waiting.append(item)
            self._changed.notify()
            return full

    def clear(self) -> int:
        """Discard the items that wait, and return their number."""
        with self._changed:
            waiting = len(self._waiting)
            self._waiting.clear()
            return waiting

    def busy_for(self) -> float:
        """Seconds spent on the current item."""
        since = self._busy_since
        return 0.0 if since is None else time.monotonic() - since

    def stop(self, timeout: float) -> bool:
        """End the thread after its current item. Returns whether it ended within `timeout` seconds."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _run(self, prepare: Callable[[], None], work: Callable[[T], None]) -> None:
        try:
            prepare()
        except Exception as error:
            self.failure = error
            return
        self.ready = True
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopped)
                if self._stopped:
                    return
                item, self._busy_since = self._waiting.popleft(), time.monotonic()
            work(item)
            self._busy_since = None


def passes_within(budget: float, took: float, passes: int, most: int) -> int:
    """The number of dropout passes for the next scan, after `passes` of them `took` so many seconds.

    It falls at once and rises by one a scan.
    """
    if not budget:
        return most
    if took > budget:
        passes = int(passes * budget / took * 0.95)
    elif took < 0.85 * budget:
        passes += 1
    return min(max(passes, FEWEST_PASSES), most)
