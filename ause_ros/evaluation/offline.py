"""The nodes' own core over every scan, on all of this machine's cores."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault, Scan
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.ledger import Ledger
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings, Mount
from ause_ros.evaluation.workers import Task, default_workers, each_scan, source_name
from ause_ros.sources.playlist import ScanRange

if TYPE_CHECKING:
    from ause_ros.segmentation.result import Segmentation
    from ause_ros.segmentation.segmenter import Segmenter

FIRST_SCANS = 5  # of recorded predictions, which decide what uncertainties there are
Recorder = Callable[[Scan, Cloud, "Segmentation | None"], None]  # a scan, its predictions, and their source


def evaluate(
    playlist: list[ScanRange],
    settings: EvaluationSettings,
    segmenter: "Segmenter | None",
    advance: Callable[[int], None] = lambda _: None,
    workers: int = 0,
    mount: Mount | None = None,
    record: Recorder | None = None,
) -> Result:
    """Score every scan once. Ctrl-C gives a partial result.

    Without a `segmenter`, recorded predictions are scored, and `mount` may say where their sensor was.
    `record` is called for every scan, in order.
    """
    if segmenter is None:
        settings = adapted(settings, playlist)
    workers = 1 if record else workers or default_workers()
    return described(score(playlist, settings, segmenter, advance, workers, mount, record), playlist)


def adapted(settings: EvaluationSettings, playlist: list[ScanRange]) -> EvaluationSettings:
    """`settings` for recorded predictions, which may have fewer uncertainties than the segmenter's."""
    starts = (replace(part, stop=min(part.stop, part.start + FIRST_SCANS)) for part in playlist[:FIRST_SCANS])
    found = settings.fields, -1
    for scan in (scan for start in starts for scan in start if isinstance(scan, Scan)):
        fields = settings.fields.adapted_to(scan.points)
        if fields == settings.fields:
            return settings
        found = max(found, (fields, fields.richness), key=lambda pair: pair[1])
    return replace(settings, fields=found[0])


def score(
    playlist: list[ScanRange],
    settings: EvaluationSettings,
    segmenter: "Segmenter | None",
    advance: Callable[[int], None] = lambda _: None,
    workers: int = 1,
    mount: Mount | None = None,
    record: Recorder | None = None,
    known: np.ndarray | None = None,
) -> Result:
    """The scans' part of `evaluate`. `known` are ledger entries of scans that were counted elsewhere."""
    ledger = Ledger(known)
    evaluators = [
        Evaluator(settings, segmenter.classes if segmenter else None, ledger) for _ in range(workers)
    ]
    for evaluator in evaluators[1:]:  # an audit for each thread would take 130 MB each on a long drive
        evaluator.result.audit = evaluators[0].result.audit

    def work(worker: int, task: Task | Fault) -> None:
        _add(evaluators[worker], segmenter, task, record)

    result = evaluators[0].result
    result.partial = each_scan(playlist, segmenter, work, advance, workers, mount)
    for evaluator in evaluators[1:]:
        result.merge(evaluator.result)
    if known is not None:
        result.ledger = ledger.without(known)
    if segmenter:
        promise = segmenter.model.promise
        result.segmenter = segmenter.describe()
        result.promised = result.promised or (promise.precision if promise else None)
    result.faults.sort()
    result.warnings = list(dict.fromkeys(warning for part in playlist for warning in part.source.warnings))
    return result


def described(result: Result, playlist: list[ScanRange]) -> Result:
    """`result`, with what is known of its sources as wholes."""
    sources = {source_name(part): part.source for part in playlist}
    result.sources = list(sources)
    for name, source in sources.items():
        result.counts.update(source.surplus_labels())
        result.warnings += [warning for warning in source.warnings if warning not in result.warnings]
        if source.topics:
            result.topics[name] = dict(source.topics)
    makers = [dict(source.segmenter) for source in sources.values()]
    if not result.segmenter and all(maker == makers[0] for maker in makers):
        result.describe(makers[0])
    return result


def segmented(task: Task, segmenter: "Segmenter", result: Result) -> "Segmentation":
    """Segment a scan, and note in `result` what the segmenter found of its sensor and warned of."""
    assert task.points is not None
    segmentation, info = segmenter(task.points), task.info
    result.warn(info.name, {"intensity": task.warning, **segmenter.warnings(segmentation)})
    result.note_sensor(info.source, info.number, segmenter.found(segmentation))
    return segmentation


def _add(
    evaluator: Evaluator, segmenter: "Segmenter | None", task: Task | Fault, record: Recorder | None
) -> None:
    result = evaluator.result
    if isinstance(task, Fault):
        result.skip(task.name, task.reason)
        return
    scan, info, segmentation = task.scan, task.info, None
    if segmenter and task.points is not None:
        if scan.labels is None and not record:  # the model would run for nothing
            result.ledger.arrive(info.key)
            return
        try:
            if scan.labels is not None and not record:
                evaluator.read.truth(scan.labels)  # unknown ids need not wait for the model
            segmentation = segmented(task, segmenter, result)
        except InputError as error:
            result.ledger.arrive(info.key)
            result.skip(info.name, str(error), info.key)
            return
    predictions = segmentation.on(scan.points) if segmentation else scan.points
    if record:
        record(scan, predictions, segmentation)
    with suppress(InputError):  # the result lists it as skipped
        evaluator(info, predictions, scan.labels, scan.transforms)
