import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated

import typer

from ause_ros.cli.options import Gates, Given, Out, Params, Sources, Waived, with_settings
from ause_ros.cli.terminal import begin_work, conclude, progress_bar
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.files import remove_drafts
from ause_ros.evaluation.cluster import evaluate_on
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.settings import EvaluationSettings, Mount
from ause_ros.report.folder import REPLAY, check_folder
from ause_ros.report.gates import Gate, check_gates
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import ScanRange, implied_label_classes, playlist, require_labels
from ause_ros.sources.settings import SourceSettings

_MOUNT = ("sensor.frame", "sensor.pose")  # the segmenter's settings that recorded predictions can use


@with_settings(source=SourceSettings(), segmenter=SegmenterSettings(), evaluation=EvaluationSettings())
def command(
    sources: Sources,
    *,
    out: Out,
    params: Params = None,
    gate: Gates = None,
    waive: Waived = None,
    scheduler: Annotated[str, typer.Option(help="The address of a Dask scheduler to work on.")] = "",
    record: Annotated[
        bool,
        typer.Option(
            "--record", help="Also write OUT/replay.mcap, with the topics that the nodes would publish."
        ),
    ] = False,
    source: Given,
    segmenter: Given,
    evaluation: Given,
) -> None:
    """Score every scan, with a model or from recorded predictions. It needs no ROS.

    Exit code: 0 all is well, 1 a gate failed, 2 bad input, 3 scans were lost, 130 interrupted.
    """
    begin_work()
    check_folder(out)
    if record and scheduler:
        raise InputError("--record needs the scans in order, on this machine: drop --scheduler")
    gates, waived = [Gate.parse(text) for text in gate or ()], waive or []
    model, scoring = (
        segmenter.over(SegmenterSettings(), params),
        evaluation.over(EvaluationSettings(), params),
    )
    ranges = playlist(sources, source.over(SourceSettings()), purpose(scoring, scoring=True))
    require_labels(ranges)
    recorded = is_recorded(ranges, segmenter)
    classes = ClassSet.load(scoring.classes) if recorded else classes_of(model, scoring, evaluation)
    scoring = replace(scoring, label_classes=scoring.label_classes or implied_label_classes(ranges, classes))
    check_gates(gates, waived, Evaluator(scoring, classes).result.classes.names, comparing=False)
    mount, loaded = Mount(model.sensor.frame, model.sensor.pose), None
    if not recorded and not scheduler:
        from ause_ros.segmentation.segmenter import Segmenter

        loaded = Segmenter.configured(model)
    replay = out / f".{os.getpid()}.{REPLAY}"  # it takes its name together with the report
    try:
        with ExitStack() as stack:
            advance, recorder = stack.enter_context(progress_bar("scans", sum(map(len, ranges)))), None
            if record:
                from ause_ros.display.recorder import recording

                remove_drafts(out)
                description = loaded.describe() if loaded else dict(ranges[0].source.segmenter)
                recorder = stack.enter_context(recording(replay, scoring, classes, description))
            if scheduler:
                result = evaluate_on(scheduler, ranges, scoring, None if recorded else model, advance, mount)
            else:
                result = evaluate(ranges, scoring, loaded, advance, mount=mount, record=recorder)
        conclude(result, out, gates, waived, replay if record else None)
    finally:
        replay.unlink(missing_ok=True)


def classes_of(model: SegmenterSettings, scoring: EvaluationSettings, given: Given) -> ClassSet:
    """The classes of the model that will run. A `classes` setting that says otherwise is refused."""
    own = ClassSet.load(model.model or EvaluationSettings.classes)
    if "classes" in given or scoring.classes != EvaluationSettings.classes:
        named = ClassSet.load(scoring.classes)
        if (named.names, named.ids) != (own.names, own.ids):
            raise InputError(
                f"classes is {scoring.classes!r}, but a model predicts its own classes: "
                "for labels with other ids, set label_classes instead"
            )
    return own


def is_recorded(ranges: list[ScanRange], segmenter: Given) -> bool:
    """Whether the sources hold predictions. A mix, and options that would have no effect, are refused."""
    recorded = ranges[0].source.recorded
    if any(scan_range.source.recorded != recorded for scan_range in ranges):
        raise InputError("some sources hold predictions and others raw points: take them apart")
    if recorded and (useless := [name for name in segmenter if name not in _MOUNT]):
        raise InputError(
            f"{', '.join(useless)} cannot change recorded predictions: drop it, or give --score model"
        )
    return recorded
