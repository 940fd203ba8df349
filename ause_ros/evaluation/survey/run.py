"""A survey of a playlist, with a model or from recorded predictions."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.ledger import Ledger, Outcome
from ause_ros.evaluation.offline import adapted, described, segmented
from ause_ros.evaluation.profile import ProfileFigures
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings, Mount
from ause_ros.evaluation.survey.episodes import Episode, episodes
from ause_ros.evaluation.survey.picks import Pick, distinct, pick
from ause_ros.evaluation.survey.steps import Sighting, Step, Steps
from ause_ros.evaluation.workers import Task, default_workers, each_scan, source_name
from ause_ros.sources.playlist import ScanRange

if TYPE_CHECKING:
    from ause_ros.segmentation.segmenter import Segmenter


@dataclass(frozen=True)
class Survey:
    result: Result  # it scores nothing, but has the timeline, the profile, the counts and the warnings
    steps: list[Step]
    episodes: list[Episode]
    objects: list[Sighting]  # the most striking first
    picks: list[Pick]


def survey(
    playlist: list[ScanRange],
    settings: EvaluationSettings,
    segmenter: "Segmenter | None",
    baseline: ProfileFigures | None = None,
    picks: int = 10,
    advance: Callable[[int], None] = lambda _: None,
    mount: Mount | None = None,
) -> Survey:
    """Labels play no part. Ctrl-C gives a partial survey.

    Without a `segmenter`, recorded predictions are surveyed, and `mount` may say where their sensor was.
    """
    settings = replace(settings if segmenter else adapted(settings, playlist), label_classes="")
    if not settings.fields.predictive:
        raise InputError("the recorded predictions are labels alone, and a survey needs their uncertainty")
    result, steps = _watch(playlist, settings, segmenter, advance, mount)
    if not (in_order := steps.in_order()):
        if result.partial:
            raise KeyboardInterrupt
        cause = "{}: {}".format(*result.faults[0]) if result.faults else "there are no scans"
        raise InputError(f"nothing could be surveyed; {cause}")
    drifted, objects = episodes(in_order, result.classes.names, baseline), distinct(steps.sightings())
    result.drift = {kind: text for episode in reversed(drifted) for kind, text in episode.drift.items()}
    return Survey(result, in_order, drifted, objects, pick(picks, in_order, drifted, objects))


def _watch(
    playlist: list[ScanRange],
    settings: EvaluationSettings,
    segmenter: "Segmenter | None",
    advance: Callable[[int], None],
    mount: Mount | None,
) -> tuple[Result, Steps]:
    ledger, classes = Ledger(), segmenter.classes if segmenter else None
    evaluators = [Evaluator(settings, classes, ledger) for _ in range(default_workers())]
    result = evaluators[0].result
    *starts, scans = accumulate(map(len, playlist), initial=0)
    offsets = {source_name(part): at - part.start for part, at in zip(playlist, starts, strict=True)}
    steps = Steps(scans, result.classes.names)

    def work(worker: int, task: Task | Fault) -> None:
        own = evaluators[worker].result
        if isinstance(task, Fault):
            own.skip(task.name, task.reason)
            return
        scan, cloud = task.info, task.scan.points
        try:
            cloud = segmented(task, segmenter, own).on(cloud) if segmenter else cloud
        except InputError as error:
            ledger.arrive(scan.key)
            own.skip(scan.name, str(error), scan.key)
            return
        with suppress(InputError):  # the result lists it as skipped
            points, profile, means = evaluators[worker].receive(scan, cloud)
            if ledger.claim(scan.key, 0) is Outcome.NEW:
                steps.add(offsets[scan.source] + scan.number, scan, points, profile, means)

    result.partial = each_scan(playlist, segmenter, work, advance, len(evaluators), mount)
    for evaluator in evaluators[1:]:
        result.merge(evaluator.result)
    result.segmenter = segmenter.describe() if segmenter else {}
    result.faults.sort()
    return described(result, playlist), steps
