from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from ause_ros.cli.options import Given, Params, Sources, with_settings
from ause_ros.cli.terminal import SCANS_LOST, begin_work, progress_bar, say, show, tell_of_input, warn
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.evaluation.calibration import Calibration, calibrate, gather
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.metrics.calibration import TEMPERATURES
from ause_ros.report.folder import check_folder
from ause_ros.report.rendering import counted, percent
from ause_ros.report.tables import figure, table
from ause_ros.segmentation.segmenter import Segmenter
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import implied_label_classes, playlist, require_labels
from ause_ros.sources.settings import SourceSettings

_PREDICTED = ("label", "confidence", "confidence_scale", "predictive", "model", "data")


@with_settings(
    source=SourceSettings(),
    segmenter=SegmenterSettings(),
    evaluation=EvaluationSettings(),
    without=(
        *("predictions", "predictions_topic", "score", "classes", "min_points", "promise", "roi", "findings"),
        *(f"fields.{name}" for name in _PREDICTED),
    ),
)
def command(
    sources: Sources,
    *,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    target: Annotated[float, typer.Option(help="The precision to promise, between 0 and 1.")] = 0.95,
    params: Params = None,
    source: Given,
    segmenter: Given,
    evaluation: Given,
) -> None:
    """Fit a temperature, and for each class a threshold that promises a precision.

    Use labelled scans that the model was not trained on. No weight changes.

    Exit code: 0 the model was written, 2 bad input, 3 scans were lost, 130 interrupted.
    """
    begin_work()
    if not 0 < target < 1:
        raise InputError(f"--target is {target:g}, but must lie between 0 and 1: 0.95 means 95%")
    if out.is_dir():
        raise InputError(f"--out must name a model file, but {out} is a folder")
    check_folder(out.parent)
    reading = evaluation.over(EvaluationSettings(), params)
    ranges = playlist(sources, source.over(SourceSettings()), purpose(reading, scoring=False))
    require_labels(ranges)
    loaded = Segmenter.configured(segmenter.over(SegmenterSettings(), params))
    label_classes = reading.label_classes or implied_label_classes(ranges, loaded.classes)
    with progress_bar("scans", sum(map(len, ranges))) as advance:
        evidence = gather(ranges, replace(reading, label_classes=label_classes), loaded, advance)
    found, merged = calibrate(evidence, target, loaded.model.temperature), evidence.result.classes
    loaded.model.calibrated(found.temperature, found.promise(merged, loaded)).save(out)
    lost = tell_of_input(evidence.result)
    _describe(found, merged, loaded.model.temperature)
    say(f"Wrote {out}")
    raise typer.Exit(SCANS_LOST if lost else 0)


def _describe(found: Calibration, merged: ClassSet, before: float) -> None:
    say(f"{counted(found.scans, 'labelled scan')} in {counted(found.stretches, 'stretch')} of the drive")
    say(
        f"temperature {before:g} -> {found.temperature:g}, "
        f"ECE {found.ece_before:.3f} -> {found.ece_after:.3f}"
    )
    if found.temperature in (TEMPERATURES[0], TEMPERATURES[-1]):
        warn("the temperature is at the end of its range: do the labels' ids match --label-classes?")
    if found.trusted:
        show(_table(found))
    for name, trust in found.classes.items():
        if trust.threshold is None:
            say(f"{name} is not trusted: {trust.reason}")
    for name, finer in merged.covers.items():
        if found.classes[name].threshold is not None:
            say(f"{name} is promised as one class: the labels do not tell {', '.join(finer)} apart")
    if not found.trusted:
        warn("no class is trusted, so this model trusts no point")
    say(
        f"{percent(found.trusted)} of the points are trusted. "
        f"Their promised precision is {100 * found.target:g}%.\n"
        "The promise is for data like these scans: the same sensor, weather and kind of place."
    )


def _table(found: Calibration) -> Table:
    made = table(["class", "points", "threshold", "trusted", "precision"])
    for name, trust in found.classes.items():
        if trust.threshold is not None:
            cells = (
                f"{trust.points:,}",
                f"{trust.threshold:.3g}",
                percent(trust.share),
                figure(trust.precision),
            )
            made.add_row(Text(name), *cells)
    return made
