"""The scans of a playlist, read in order and handed to several threads."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault, Scan
from ause_ros.evaluation.ledger import scan_key
from ause_ros.evaluation.settings import Mount
from ause_ros.metrics.points import ScanInfo
from ause_ros.segmentation.inputs import jobs
from ause_ros.sources.playlist import ScanRange

if TYPE_CHECKING:
    from ause_ros.segmentation.segmenter import Segmenter

MAX_WORKERS = 8  # each holds counts of its own, about 50 MB


@dataclass(frozen=True)
class Task:
    """A scan that could be read."""

    scan: Scan
    info: ScanInfo
    points: np.ndarray | None  # (N, 4), for the segmenter if there is one
    warning: str  # about its intensity


def default_workers() -> int:
    return min(len(os.sched_getaffinity(0)), MAX_WORKERS)


def source_name(scan_range: ScanRange) -> str:
    """The name of its source, which is unique within its playlist."""
    return scan_range.prefix[:-1] or scan_range.source.name


def each_scan(
    playlist: list[ScanRange],
    segmenter: "Segmenter | None",
    work: Callable[[int, Task | Fault], None],
    advance: Callable[[int], None],
    workers: int,
    mount: Mount | None = None,
) -> bool:
    """Call `work` with a thread's number and each scan. Returns whether Ctrl-C cut that short.

    A scan that comes again is handed out only after the work on its earlier copy has ended. So a
    ledger always takes the first copy, however the threads run.
    """
    if segmenter:
        mount = Mount(segmenter.sensor.frame, segmenter.sensor.pose)
    queue = (task for scan_range in playlist for task in _tasks(scan_range, segmenter, mount or Mount()))
    reading, ended, stop = threading.Lock(), threading.Condition(), threading.Event()
    busy: set[int | None] = set()  # the keys of the scans in work

    def take() -> tuple[Task | Fault | None, int | None]:
        with reading:
            task = next(queue, None)
            key = task.info.key if isinstance(task, Task) else None
            with ended:
                ended.wait_for(lambda: key is None or key not in busy)
                busy.add(key)
        return task, key

    def serve(worker: int) -> None:
        while not stop.is_set():
            task, key = take()
            if task is None:
                return
            try:
                work(worker, task)
            except BaseException:
                stop.set()
                raise
            finally:
                with ended:
                    busy.discard(key)
                    ended.notify_all()
            advance(1)

    with ExitStack() as stack:
        if segmenter:
            stack.enter_context(segmenter.shared_by(workers))
        pool = stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(stop.set)
        try:
            list(pool.map(serve, range(workers)))
        except KeyboardInterrupt:
            return True
    return False


def _tasks(scan_range: ScanRange, segmenter: "Segmenter | None", mount: Mount) -> Iterator[Task | Fault]:
    source = source_name(scan_range)
    read = jobs(scan_range, segmenter.reader() if segmenter else None)
    for number, (scan, points, warning) in enumerate(read, scan_range.start):
        if isinstance(scan, Fault):
            yield scan
            continue
        stamp, frame = scan.points.stamp, scan.points.frame
        try:
            key, sensor = scan_key(scan.points), mount.in_frame(frame, stamp, scan.transforms)
        except InputError as error:
            yield Fault(scan.name, str(error))
            continue
        yield Task(
            scan, ScanInfo(scan.name, source, number, stamp, frame, key, scan.pose, sensor), points, warning
        )
