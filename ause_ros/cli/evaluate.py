from typing import Annotated

import typer

from ause_ros.cli.options import Gates, Given, Out, Params, Sources, Waived, with_settings
from ause_ros.cli.terminal import begin_work, conclude, progress_bar
from ause_ros.core.errors import InputError
from ause_ros.evaluation.cluster import evaluate_on
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.report.folder import check_folder
from ause_ros.report.gates import Gate
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import playlist, require_labels
from ause_ros.sources.settings import SourceSettings


@with_settings(source=SourceSettings(), segmenter=SegmenterSettings(), evaluation=EvaluationSettings())
def command(
    sources: Sources,
    *,
    out: Out,
    params: Params = None,
    gate: Gates = None,
    waive: Waived = None,
    scheduler: Annotated[str, typer.Option(help="The address of a Dask scheduler to work on.")] = "",
    source: Given,
    segmenter: Given,
    evaluation: Given,
) -> None:
    """Score every scan, with a model or from recorded predictions. It needs no ROS.

    Exit code: 0 all is well, 1 a gate failed, 2 bad input, 3 scans were lost, 130 interrupted.
    """
    begin_work()
    check_folder(out)
    gates = [Gate.parse(text) for text in gate or ()]
    model, scoring = (
        segmenter.over(SegmenterSettings(), params),
        evaluation.over(EvaluationSettings(), params),
    )
    run = playlist(sources, source.over(SourceSettings()), purpose(scoring, scoring=True))
    require_labels(run)
    recorded = run[0].source.recorded
    if any(scan_range.source.recorded != recorded for scan_range in run):
        raise InputError("some sources hold predictions and others raw points: evaluate them apart")
    if recorded and segmenter:
        raise InputError(
            f"{', '.join(segmenter)} cannot change recorded predictions: drop it, or give --score model"
        )
    loaded = None
    if not recorded and not scheduler:
        from ause_ros.segmentation.segmenter import Segmenter

        loaded = Segmenter.configured(model)
    with progress_bar("scans", sum(map(len, run))) as advance:
        if scheduler:
            result = evaluate_on(scheduler, run, scoring, None if recorded else model, advance)
        else:
            result = evaluate(run, scoring, loaded, advance)
    conclude(result, out, gates, waive or [])
