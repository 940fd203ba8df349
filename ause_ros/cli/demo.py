from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rich.live import Live

from ause_ros.cli.evaluate import classes_of
from ause_ros.cli.options import Given, OptionalSource, Out, Params, with_settings
from ause_ros.cli.play import Loop, Rate, open_playlist
from ause_ros.cli.terminal import begin_work, conclude, console, say, show
from ause_ros.core.errors import InputError
from ause_ros.evaluation.offline import described
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.settings import EvaluationSettings, MonitorSettings
from ause_ros.metrics.figures import Summary
from ause_ros.report.folder import check_folder
from ause_ros.report.tables import class_table
from ause_ros.ros.settings import SegmenterNodeSettings
from ause_ros.segmentation.sensor import Sensor
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import implied_label_classes, require_labels
from ause_ros.sources.settings import SourceSettings

_OF_USERS_DATA = ("sensor.", "label_classes", "fields.truth", "pairing.transform", "baseline")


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

    begin_work()
    check_folder(out)
    model = replace(segmenter.over(SegmenterNodeSettings(), params), autostart=True)
    scoring = evaluation.over(MonitorSettings(), params)
    if source is None:
        model, scoring = _for_street(model, scoring, [*segmenter, *evaluation])
    classes, wanted = classes_of(model, scoring, evaluation), purpose(scoring, scoring=False)
    ranges = open_playlist(source, reading, wanted)
    require_labels(ranges)
    label_classes = scoring.label_classes or implied_label_classes(ranges, classes)
    scoring = replace(scoring, classes=model.model or scoring.classes, label_classes=label_classes)
    play = [f"--rate={rate}", f"--truth-field={wanted.truth_field}", f"--tolerance={wanted.tolerance}"]
    play += reading.arguments()
    if loop:
        play.append("--loop")
    if source:
        play.append(str(source.absolute()))
    total = sum(map(len, ranges))
    with _Progress(total) as progress:
        demo = Demo(play, model, scoring, say, progress.show)
        result = described(demo.run(), ranges)
    result.note_sensor(result.sources[0], 0, demo.sensor)
    counts = result.scan_counts()
    result.partial &= sum(counts.get(name, 0) for name in ("evaluated", "unlabelled", "skipped")) < total
    conclude(result, out, [], [])


def _for_street(
    model: SegmenterNodeSettings, scoring: MonitorSettings, options: list[str]
) -> tuple[SegmenterNodeSettings, MonitorSettings]:
    """Without what describes the user's own sensor and labels. As options, those are refused."""
    if refused := [name for name in options if name.startswith(_OF_USERS_DATA)]:
        raise InputError(
            f"{', '.join(refused)} needs a SOURCE: the simulated street has its own sensor and labels"
        )
    say("No SOURCE was given: these scans are SIMULATED, with three wrong labels planted.")
    defaults = {n: value for n, value in MonitorSettings().values().items() if n.startswith(_OF_USERS_DATA)}
    plain = replace(model, sensor=Sensor()), scoring.updated(defaults)
    if plain != (model, scoring):
        say("The parameter file's sensor and label settings do not apply to them.")
    return plain


class _Progress:
    """Shows the figures whenever more scans were scored: in place on a terminal, or else one by one."""

    def __init__(self, total: int) -> None:
        self._live = Live(console=console, transient=True, auto_refresh=False)
        self._total, self._shown = total, 0

    def __enter__(self) -> "_Progress":
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # the terminal was closed, and the report must still be written
            self._live.stop()

    def show(self, summary: Summary) -> None:
        if summary.overall.scans <= self._shown:
            return
        self._shown = summary.overall.scans
        if console.is_terminal:
            self._live.update(class_table(summary), refresh=True)
        elif self._shown < self._total:  # the last one follows anyway
            show(class_table(summary))
