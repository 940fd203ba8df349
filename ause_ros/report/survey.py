"""A survey's report.json and report.html."""

import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from ause_ros import __version__
from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.evaluation import report_file
from ause_ros.evaluation.profile import ProfileFigures
from ause_ros.evaluation.survey.episodes import Episode
from ause_ros.evaluation.survey.run import Survey
from ause_ros.evaluation.survey.steps import Sighting
from ause_ros.metrics.timeline import TimelineRow
from ause_ros.report.document import SkippedScan
from ause_ros.report.gallery import pictures
from ause_ros.report.rendering import RouteMap, render, route_map

MAX_MAPS = 8


class EpisodeEntry(Struct, frozen=True):
    first: str  # the names of its first and last scan
    last: str
    scans: int
    drift: dict[str, str]  # a description by kind
    estimated_accuracy: float | None


class ObjectEntry(Struct, frozen=True):
    """An unknown object. Positions are in metres, in the frame of its scan."""

    scan: str
    predicted: str
    points: int
    uncertainty: float  # the mean model uncertainty
    center: list[float]
    low: list[float]
    high: list[float]
    place: list[float] | None  # its centre in the fixed frame, if there are poses


class PickEntry(Struct, frozen=True):
    scan: str
    reason: str


class SurveyReport(Struct, frozen=True, kw_only=True):
    """The content of a survey's report.json. Its means are over the points that the network saw."""

    format: int = report_file.FORMAT
    kind: str = "survey"
    version: str = __version__
    partial: bool
    sources: list[str]
    topics: dict[str, dict[str, str]]
    sensors: dict[str, str]
    segmenter: dict[str, Any]
    baseline: str  # empty: each source was compared with itself
    scans: dict[str, int]
    faults: list[SkippedScan]
    warnings: list[str]
    estimated_accuracy: float | None
    uncertainty: dict[str, float | None]
    unseen: float | None
    timeline: list[TimelineRow]
    episodes: list[EpisodeEntry]
    drift: dict[str, str]  # of all episodes: a survey that has any cannot serve as a baseline
    unknown_objects: list[ObjectEntry]
    picks: list[PickEntry]
    profile: ProfileFigures


def survey_report(survey: Survey, baseline: str) -> SurveyReport:
    result, means = survey.result, survey.result.timeline.total()
    counts = {cause: count for cause, count in result.scan_counts().items() if cause != "evaluated"}
    return SurveyReport(
        partial=result.partial,
        sources=result.sources,
        topics=result.topics,
        sensors={source: found for source, (_, found) in sorted(result.sensors.items())},
        segmenter=result.segmenter,
        baseline=baseline,
        scans={"surveyed": means.scans, **counts},
        faults=[SkippedScan(*fault) for fault in result.faults],
        warnings=result.all_warnings(),
        estimated_accuracy=means.estimated_accuracy,
        uncertainty=means.uncertainty,
        unseen=means.unseen,
        timeline=result.timeline.rows(),
        episodes=list(map(_episode_entry, survey.episodes)),
        drift=result.drift,
        unknown_objects=list(map(_object_entry, survey.objects)),
        picks=[PickEntry(pick.scan.name, pick.reason) for pick in survey.picks],
        profile=result.profile.summary(result.classes.names),
    )


def write_survey(survey: Survey, folder: Path, baseline: str = "") -> SurveyReport:
    """Both files replace an earlier survey's only once both are whole."""
    report = survey_report(survey, baseline)
    text = json.dumps(msgspec.to_builtins(report), allow_nan=False, ensure_ascii=False)
    try:
        with replacing(folder / report_file.FILE) as data, replacing(folder / "report.html") as page:
            data.write_bytes(text.encode(errors="replace"))
            page.write_bytes(_page(survey, report).encode(errors="replace"))
    except OSError as error:
        raise InputError(f"cannot write the survey into {folder}: {error.strerror or error}") from error
    return report


def _episode_entry(episode: Episode) -> EpisodeEntry:
    whole = episode.whole
    return EpisodeEntry(
        whole.first.name, whole.last.name, whole.means.scans, episode.drift, whole.means.estimated_accuracy
    )


def _object_entry(sighting: Sighting) -> ObjectEntry:
    found = sighting.found
    center, low, high = (np.round(corner, 3).tolist() for corner in (found.center, found.low, found.high))
    place = None if sighting.place is None else sighting.place.round(3).tolist()
    return ObjectEntry(
        sighting.scan.name, found.predicted, len(found.indices), found.uncertainty, center, low, high, place
    )


def _page(survey: Survey, report: SurveyReport) -> str:
    palette = survey.result.classes.palette
    galleries = [
        pictures(s.context, s.found.center, palette, 1.5 * s.found.uncertainty, labelled=False)
        for s in survey.objects
    ]
    return render(
        "survey.html",
        report=report,
        spans=[(*_rows(survey, report, e), "; ".join(e.drift.values())) for e in survey.episodes],
        objects=list(zip(report.unknown_objects, galleries, strict=True)),
        maps=[found for source in report.sources if (found := _map(survey, source))][:MAX_MAPS],
    )


def _rows(survey: Survey, report: SurveyReport, episode: Episode) -> tuple[int, int]:
    """The first and the last row of the timeline that an episode touches."""
    source = episode.whole.first.place.source
    start = min(step.first.place.seconds for step in survey.steps if step.first.place.source == source)
    own = [at for at, row in enumerate(report.timeline) if row.source == source]
    times = [report.timeline[at].time for at in own]
    ends = [scan.place.seconds - start + 1e-4 for scan in (episode.whole.first, episode.whole.last)]
    first, last = (own[max(at - 1, 0)] for at in np.searchsorted(times, ends))
    return first, last


def _map(survey: Survey, source: str) -> tuple[str, RouteMap, list[tuple[int, str, str]]] | None:
    """A source's route with its picks, if it has poses."""
    places = (step.first.place for step in survey.steps)
    route = [place.position for place in places if place.source == source and place.position is not None]
    marks, labels = [], []
    for rank, pick in enumerate(survey.picks, 1):
        if pick.scan.place.source == source and pick.scan.place.position is not None:
            marks.append(pick.scan.place.position.tolist())
            labels.append((rank, f"pick-{rank}", f"{pick.scan.name}: {pick.reason}"))
    return (source, route_map(np.array(route), marks), labels) if route else None
