"""The unknown objects worth a look, and the scans worth labelling. Both are spread over the drive."""

from dataclasses import dataclass
from itertools import product, zip_longest

import numpy as np

from ause_ros.evaluation.places import STEP, Places
from ause_ros.evaluation.survey.episodes import Episode
from ause_ros.evaluation.survey.steps import Sighting, Step, SurveyedScan

MAX_OBJECTS = 12
SAME_OBJECT = 3.0  # m between centres
IN_VIEW = 30.0  # m: without poses, scans that are nearer than this may show the same object
RIDING = 4.0  # m: an object that stays this near the sensor is part of the vehicle
MIN_POINTS = 0.1  # times the median; a scan with fewer is not worth labelling, however uncertain
HIGH = 1.05  # times the median uncertainty; a scan under this is picked for its place
SPACINGS = (80.0, 40.0, 20.0, 10.0, STEP)  # m between picks: each is used until no scan is left for it
WITHIN_A_PLACE = (2.0, 1.0, 0.5, 0.0)  # m, once every place has been picked


@dataclass(frozen=True)
class Pick:
    scan: SurveyedScan
    reason: str


def distinct(sightings: list[Sighting]) -> list[Sighting]:
    """The best sighting of each object, from sightings that are sorted best first."""
    kept: list[Sighting] = []
    for sighting in sightings:
        if len(kept) < MAX_OBJECTS and not any(_same_object(sighting, other) for other in kept):
            kept.append(sighting)
    return kept


def _same_object(a: Sighting, b: Sighting) -> bool:
    if a.scan.position == b.scan.position or a.scan.place.source != b.scan.place.source:
        return False
    if np.linalg.norm([a.found.center, b.found.center], axis=1).max() < RIDING:
        return bool(np.linalg.norm(np.subtract(a.found.center, b.found.center)) < SAME_OBJECT)
    if a.place is not None and b.place is not None:
        return bool(np.linalg.norm(a.place - b.place) < SAME_OBJECT)
    near = Places([a.scan.place, b.scan.place]).distances(0)[1] < IN_VIEW
    return bool(near and a.found.predicted == b.found.predicted)


def pick(count: int, steps: list[Step], episodes: list[Episode], objects: list[Sighting]) -> list[Pick]:
    """Up to `count` scans. No two are of one place or one episode while other scans are left."""
    candidates = _candidates(steps, episodes, objects)
    places = Places([candidate.scan.place for candidate in candidates])
    episode_of = np.array([_episode_number(episodes, candidate.scan) for candidate in candidates])
    nearest, repeats = np.full(len(candidates), np.inf), np.zeros(len(candidates), bool)
    picked: list[int] = []
    for new_episodes_only, spacing in [
        *product((True, False), SPACINGS),
        *product((True, False), WITHIN_A_PLACE),
    ]:
        while len(picked) < count:
            free = np.flatnonzero((nearest >= spacing) & ~(repeats & new_episodes_only))
            if not len(free):
                break
            picked.append(best := free[0])
            nearest = np.minimum(nearest, places.distances(best))
            nearest[best] = -1
            repeats |= (episode_of == episode_of[best]) & (episode_of >= 0)
    return [candidates[at] for at in picked]


def _episode_number(episodes: list[Episode], scan: SurveyedScan) -> int:
    return next((number for number, episode in enumerate(episodes) if episode.holds(scan.position)), -1)


def _candidates(steps: list[Step], episodes: list[Episode], objects: list[Sighting]) -> list[Pick]:
    """Best first: in turns an episode's scan, an uncertain scan and an unknown object's. Each scan once."""
    scans = sorted((step.most_uncertain for step in steps), key=lambda scan: -scan.uncertainty)
    least = MIN_POINTS * np.median([scan.means.seen for scan in scans])
    scans = [scan for scan in scans if scan.means.seen >= least]
    usual = float(np.median([scan.uncertainty for scan in scans])) or 1.0
    uncertain = [Pick(scan, _uncertain(scan, usual)) for scan in scans]
    drifted = [
        Pick(
            e.whole.most_uncertain, f"the most uncertain scan of an episode of drift in {', '.join(e.drift)}"
        )
        for e in sorted(episodes, key=lambda episode: -episode.whole.means.scans)
    ]
    unknown = [
        Pick(s.scan, f"an {s.found.caption}, {np.linalg.norm(s.found.center):.0f} m away") for s in objects
    ]
    by_position: dict[int, Pick] = {}
    for turn in zip_longest(drifted, uncertain, unknown):
        for candidate in filter(None, turn):
            by_position.setdefault(candidate.scan.position, candidate)
    return list(by_position.values())


def _uncertain(scan: SurveyedScan, usual: float) -> str:
    ratio = scan.uncertainty / usual
    lead = "among the most uncertain" if ratio >= HIGH else "another part of the drive"
    return f"{lead}: {scan.measure} uncertainty {scan.uncertainty:.2g}, {ratio:.1f} times the drive's median"
