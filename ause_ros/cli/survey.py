from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.evaluate import classes_of, is_recorded
from ause_ros.cli.options import Given, Out, Params, Sources, with_settings
from ause_ros.cli.terminal import (
    INTERRUPTED,
    SCANS_LOST,
    begin_work,
    progress_bar,
    say,
    tell_of_input,
    uninterrupted,
)
from ause_ros.core.errors import InputError
from ause_ros.evaluation import result_file
from ause_ros.evaluation.drift import read_baseline
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.report_file import FILE, report_file
from ause_ros.evaluation.settings import EvaluationSettings, Mount
from ause_ros.evaluation.survey.run import survey
from ause_ros.report.folder import check_folder
from ause_ros.report.rendering import counted, percent
from ause_ros.report.runs import folder_for
from ause_ros.report.survey import SurveyReport, write_survey
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import playlist
from ause_ros.sources.settings import SourceSettings

LISTED = 20  # episodes and picks in the terminal; the report has all


@with_settings(
    source=SourceSettings(),
    segmenter=SegmenterSettings(),
    evaluation=EvaluationSettings(),
    without=(
        "labels",
        "labels_topic",
        "label_classes",
        "min_points",
        "promise",
        "fields.truth",
        "pairing",
        "roi",
        "findings",
    ),
)
def command(
    sources: Sources,
    *,
    out: Out,
    baseline: Annotated[
        Path | None,
        typer.Option(
            help="The report of a healthy drive, or its folder. Without it, drift is from the drive itself."
        ),
    ] = None,
    pick: Annotated[int, typer.Option(min=0, help="How many scans to pick for labelling.")] = 10,
    params: Params = None,
    source: Given,
    segmenter: Given,
    evaluation: Given,
) -> None:
    """Report on a drive without labels: estimated accuracy, drift, unknown objects and scans to label.

    Exit code: 0 the report was written, 2 bad input, 3 scans were lost, 130 interrupted.
    """
    begin_work()
    _check_out(out, baseline)
    usual = read_baseline(baseline) if baseline else None
    model, reading = (
        segmenter.over(SegmenterSettings(), params),
        evaluation.over(EvaluationSettings(), params),
    )
    wanted = replace(purpose(reading, scoring=True), labelled=False)
    ranges, loaded = playlist(sources, source.over(SourceSettings()), wanted), None
    if not is_recorded(ranges, segmenter):
        from ause_ros.segmentation.segmenter import Segmenter

        classes_of(model, reading, evaluation)
        loaded = Segmenter.configured(model)
    with progress_bar("scans", sum(map(len, ranges))) as advance:
        found = survey(
            ranges, reading, loaded, usual, pick, advance, Mount(model.sensor.frame, model.sensor.pose)
        )
    folder = folder_for(found.result, out)
    with uninterrupted():
        report = write_survey(found, folder, str(baseline or ""))
    lost = tell_of_input(found.result)
    _describe(report)
    counts = ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in report.scans.items())
    say(f"{'Interrupted: ' if report.partial else ''}{counts}. Wrote {folder / 'report.html'} and {FILE}")
    raise typer.Exit(INTERRUPTED if report.partial else SCANS_LOST if lost else 0)


def _check_out(out: Path, baseline: Path | None) -> None:
    check_folder(out)
    if (out / result_file.FILE).exists():
        raise InputError(
            f"{out} holds an evaluation, whose report a survey would replace: give another --out"
        )
    if baseline and report_file(baseline.expanduser()).resolve() == (out / FILE).resolve():
        raise InputError(f"{out} holds the baseline, which this survey would replace: give another --out")


def _describe(report: SurveyReport) -> None:
    if report.estimated_accuracy is not None:
        say(f"estimated accuracy: {percent(report.estimated_accuracy)} (the mean confidence)")
    against = "the baseline" if report.baseline else "the rest of the drive"
    say(f"{counted(len(report.episodes), 'episode')} of drift from {against}")
    for episode in report.episodes[:LISTED]:
        say(f"  {episode.first} to {episode.last}: {'; '.join(episode.drift.values())}")
    if report.uncertainty.get("model"):
        say(counted(len(report.unknown_objects), "unknown object"))
    else:
        say("unknown objects cannot be found, since these predictions have no model uncertainty")
    say(f"{counted(len(report.picks), 'scan')} to label")
    for pick in report.picks[:LISTED]:
        say(f"  {pick.scan}: {pick.reason}")
