"""The nodes' own core over every scan, on all of this machine's cores."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from ause_ros.calibration.evaluator import Evaluator
from ause_ros.calibration.result import Result
from ause_ros.calibration.settings import EvaluationSettings
from ause_ros.data.errors import InputError
from ause_ros.data.intensity import MEMORY, PointReader
from ause_ros.data.scan import Fault, Scan
from ause_ros.data.sensors import Sensor
from ause_ros.replay.playlist import Stretch

if TYPE_CHECKING:
    from ause_ros.segmentation.segmenter import Segmenter

MAX_WORKERS = 8  # each holds counts of its own, about 50 MB
Job = tuple[Scan | Fault, np.ndarray | None, str]  # a scan, its points, any doubt of their intensity


def jobs(stretch: Stretch, sensor: Sensor | None) -> Iterator[Job]:
    """In order, as the node would read them. Without a `sensor`, the points are not needed."""
    if sensor is None:
        yield from ((scan, None, "") for scan in stretch)
        return
    read, lead = (PointReader(sensor), min(stretch.start, MEMORY - 1))  # earlier scans vote on the scale
    for number, scan in enumerate(
        Stretch(stretch.source, stretch.start - lead, stretch.stop, stretch.prefix)
    ):
        try:
            job: Job = scan, read(scan.points) if isinstance(scan, Scan) else None, read.doubt
        except InputError as error:
            job = Fault(scan.name, str(error)), None, ""
        if number >= lead:
            yield job


def evaluate(
    run: list[Stretch],
    settings: EvaluationSettings,
    segmenter: "Segmenter | None",
    advance: Callable[[int], None] = lambda _: None,
    workers: int = 0,
) -> Result:
    """Without a `segmenter`, recorded predictions are scored. Ctrl-C gives a partial result."""
    workers = workers or min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    sensor = segmenter.settings.sensor if segmenter else None
    queue = (job for stretch in run for job in jobs(stretch, sensor))
    evaluators = [Evaluator(settings, segmenter.classes if segmenter else None) for _ in range(workers)]
    lock, stop = threading.Lock(), threading.Event()

    def work(evaluator: Evaluator) -> None:
        while not stop.is_set():
            with lock:
                job = next(queue, None)
            if job is None:
                return
            _add(evaluator, segmenter, job)
            advance(1)

    result = evaluators[0].result
    with ExitStack() as stack:
        if segmenter:
            stack.enter_context(segmenter.shared_by(workers))
        pool = stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(stop.set)
        try:
            list(pool.map(work, evaluators))
        except KeyboardInterrupt:
            result.partial = True
    for evaluator in evaluators[1:]:
        result.merge(evaluator.result)
    result.segmenter = segmenter.describe() if segmenter else {}
    result.faults.sort()
    result.sources = [stretch.source.name for stretch in run]
    result.warnings += [warning for stretch in run for warning in stretch.source.warnings]
    return result


def _add(evaluator: Evaluator, segmenter: "Segmenter | None", job: Job) -> None:
    (scan, points, doubt), result = job, evaluator.result
    if isinstance(scan, Fault):
        result.skip(scan.name, scan.reason)
    elif scan.labels is None:
        result.counts["unlabelled"] += 1
    else:
        try:
            predictions = scan.points
            if segmenter and points is not None:
                segmentation = segmenter(points)
                predictions = segmentation.on(scan.points)
                result.notice(scan.name, {"intensity": doubt, **segmenter.warnings(segmentation)})
            evaluator(scan.name, predictions, scan.labels)
        except InputError as error:
            result.skip(scan.name, str(error))
