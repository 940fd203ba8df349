"""A summary, with the figures that need more than a tally: the promise, intervals and thresholds."""

from msgspec.structs import replace

from ause_ros.metrics.ause import NEVER_CORRECT, OK, Scores
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.intervals import Replicates
from ause_ros.metrics.promise import check_promise
from ause_ros.metrics.stretches import StretchCounts
from ause_ros.metrics.tally import Tally
from ause_ros.metrics.thresholds import precision_thresholds


def with_promise(summary: Summary, tally: Tally, promised: float | None) -> Summary:
    """With the figures of the trusted points, if the predictions say which those are."""
    checks = check_promise(tally.trusted, list(summary.classes), promised)
    if not checks:
        return summary
    classes = {name: replace(figures, trusted=checks[name]) for name, figures in summary.classes.items()}
    return replace(summary, classes=classes, overall=replace(summary.overall, trusted=checks["all"]))


def with_intervals(summary: Summary, tally: Tally, stretches: StretchCounts, min_points: int) -> Summary:
    """With each figure's interval, each class's thresholds, and the stretches that both are taken over."""
    scores = {measure: Scores.of(meter.rankings(), min_points) for measure, meter in tally.meters.items()}
    replicates, measures = Replicates.of(stretches, list(summary.classes), scores), summary.measures
    in_iou = [name for name, figures in summary.classes.items() if figures.status in (OK, NEVER_CORRECT)]
    in_ause = [name for name in in_iou if summary.classes[name].ause["predictive"] is not None]
    classes = dict(summary.classes)
    for index, (name, figures) in enumerate(summary.classes.items(), 1):
        if figures.support:
            interval = replicates.interval([name], measures, [name] if name in in_ause else [])
            thresholds = precision_thresholds(stretches, index) if summary.has_uncertainty else None
            classes[name] = replace(figures, interval=interval, thresholds=thresholds)
    overall = replace(summary.overall, interval=replicates.interval(in_iou, measures, in_ause))
    return replace(summary, classes=classes, overall=overall, stretches=replicates.plain())
