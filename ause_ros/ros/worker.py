"""One thread that takes the newest scans, and a budget for the time that each may take."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Worker(Generic[T]):
    """Up to `queue` items wait. One more pushes out the oldest, which counts as dropped."""

    def __init__(self, prepare: Callable[[], None], work: Callable[[T], None], queue: int) -> None:
        self.dropped = 0
        self.failure: Exception | None = None  # of `prepare`
        self._waiting: deque[T] = deque(maxlen=queue)
        self._changed, self._stopped = threading.Condition(), False
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._run, args=(prepare, work), daemon=True)
        self._thread.start()

    def submit(self, item: T) -> None:
        with self._changed:
            self.dropped += len(self._waiting) == self._waiting.maxlen
            self._waiting.append(item)
            self._changed.notify()

    def busy_for(self) -> float:
        """Seconds spent on the item in hand."""
        since = self._busy_since
        return 0.0 if since is None else time.monotonic() - since

    def stop(self, patience: float) -> bool:
        """Whether the thread ended in time."""
        with self._changed:
            self._stopped = True
            self.dropped += len(self._waiting)
            self._changed.notify()
        self._thread.join(patience)
        return not self._thread.is_alive()

    def _run(self, prepare: Callable[[], None], work: Callable[[T], None]) -> None:
        try:
            prepare()
        except Exception as error:
            self.failure = error
            return
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopped)
                if self._stopped:
                    return
                item, self._busy_since = self._waiting.popleft(), time.monotonic()
            work(item)
            self._busy_since = None


def passes_within(budget: float, took: float, passes: int, most: int) -> int:
    """T for the next scan. It falls at once and recovers slowly, and never to where one pass is left."""
    if not budget:
        return most
    wanted = int(passes * budget / took * 0.95) if took > budget else passes + (took < 0.85 * budget)
    return min(max(wanted, 2), most)
