from dataclasses import replace
from pathlib import Path

from rich.live import Live

from ause_ros.cli.options import Given, OptionalSource, Out, Params, with_settings
from ause_ros.cli.play import Loop, Rate, open_playlist
from ause_ros.cli.terminal import conclude, console, say
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.metrics.figures import Summary
from ause_ros.report.folder import check_folder
from ause_ros.report.tables import class_table
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import require_labels
from ause_ros.sources.settings import SourceSettings


@with_settings(reading=SourceSettings(), segmenter=SegmenterSettings(), evaluation=EvaluationSettings())
def command(
    source: OptionalSource = None,
    *,
    out: Out = Path("out"),
    params: Params = None,
    rate: Rate = 10.0,
    loop: Loop = False,
    reading: Given,
    segmenter: Given,
    evaluation: Given,
) -> None:
    """Run a player, the segmenter and the monitor as three processes, on this machine alone.

    The player waits for each scan to be scored, so a slow machine loses none.
    """
    from ause_ros.ros.demo import Demo

    check_folder(out)
    model, scoring = (
        segmenter.over(SegmenterSettings(), params),
        evaluation.over(EvaluationSettings(), params),
    )
    scoring = replace(scoring, classes=model.model or scoring.classes)
    wanted = purpose(scoring, scoring=False)
    require_labels(run := open_playlist(source, reading, wanted))
    play = [f"--rate={rate}", f"--truth-field={wanted.truth_field}", f"--tolerance={wanted.tolerance}"]
    play += [*reading.arguments(), *["--loop"] * loop, *([str(source.absolute())] if source else [])]
    if not source:
        say("No SOURCE was given: these scans are SIMULATED, with three wrong labels planted.")
    total, counted = sum(map(len, run)), [0]
    with Live(console=console, transient=True, auto_refresh=False) as live:

        def show(summary: Summary) -> None:
            if (scans := summary.overall.scans) > counted[0]:
                counted[0] = scans
                if console.is_terminal:
                    live.update(class_table(summary), refresh=True)
                elif scans < total:  # the last one follows anyway
                    console.print(class_table(summary))

        result = Demo(play, model, scoring, say, show).run()
    result.sources = [scan_range.source.name for scan_range in run]
    result.warnings += [warning for scan_range in run for warning in scan_range.source.warnings]
    result.partial &= (
        sum(result.scan_counts().get(n, 0) for n in ("evaluated", "unlabelled", "skipped")) < total
    )
    conclude(result, out, [], [])
