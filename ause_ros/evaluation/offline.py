"""The nodes' own core over every scan, on all of this machine's cores."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.segmentation.inputs import Job, jobs
from ause_ros.sources.playlist import ScanRange

if TYPE_CHECKING:
    from ause_ros.segmentation.segmenter import Segmenter

MAX_WORKERS = 8  # each holds counts of its own, about 50 MB


def evaluate(
    run: list[ScanRange],
    settings: EvaluationSettings,
    segmenter: "Segmenter | None",
    advance: Callable[[int], None] = lambda _: None,
    workers: int = 0,
) -> Result:
    """Without a `segmenter`, recorded predictions are scored. Ctrl-C gives a partial result."""
    workers = workers or min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    sensor = segmenter.settings.sensor if segmenter else None
    queue = (job for scan_range in run for job in jobs(scan_range, sensor))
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
    result.sources = [scan_range.source.name for scan_range in run]
    result.warnings += [warning for scan_range in run for warning in scan_range.source.warnings]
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
