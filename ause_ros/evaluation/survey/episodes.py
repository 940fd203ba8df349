"""Episodes: scans in a row that drifted from a baseline, or from the rest of their drive."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ause_ros.evaluation.drift import drift, runs
from ause_ros.evaluation.profile import Profile, ProfileFigures
from ause_ros.evaluation.survey.steps import Step

MIN_SCANS = 3  # that must show a kind of drift
MAX_GAP = 2  # steps without it that do not end its episode


@dataclass(frozen=True)
class Episode:
    whole: Step  # the sum of its steps
    drift: dict[str, str]  # a description by kind

    def holds(self, position: int) -> bool:
        return self.whole.first.position <= position <= self.whole.last.position


def episodes(steps: list[Step], names: tuple[str, ...], baseline: ProfileFigures | None) -> list[Episode]:
    """In order. Without a `baseline`, each source is compared with what is typical of itself."""
    found = []
    for _, group in groupby(steps, lambda step: step.first.place.source):
        own = list(group)
        usual = baseline or Profile.typical([step.profile for step in own]).summary(names)
        found += _of_source(own, names, usual)
    return found


def _of_source(steps: list[Step], names: tuple[str, ...], usual: ProfileFigures) -> list[Episode]:
    kinds = [set(drift(usual, step.profile.summary(names))) for step in steps]
    spans: list[tuple[int, int, dict[str, str]]] = []
    for kind in sorted(set().union(*kinds)):
        for start, stop in _bridged(np.array([kind in own for own in kinds])):
            first, *rest = (steps[at].profile for at in range(start, stop) if kind in kinds[at])
            # A dark car beside the road empties a sector too, but another one in each scan.
            together = sum(rest, first).summary(names)
            if together.scans >= MIN_SCANS and (description := drift(usual, together).get(kind)):
                spans.append((start, stop, {kind: description}))
    return [Episode(sum(steps[start + 1 : stop], steps[start]), what) for start, stop, what in _joined(spans)]


def _bridged(drifted: np.ndarray) -> list[list[int]]:
    """The runs of True, with short gaps filled."""
    filled = drifted.copy()
    for start, stop in runs(~drifted):
        filled[start:stop] = start > 0 and stop < len(drifted) and stop - start <= MAX_GAP
    spans: list[list[int]] = runs(filled).tolist()
    return spans


def _joined(spans: list[tuple[int, int, dict[str, str]]]) -> list[tuple[int, int, dict[str, str]]]:
    """Kinds of drift that overlap in time are one episode."""
    joined: list[tuple[int, int, dict[str, str]]] = []
    for start, stop, what in sorted(spans, key=lambda span: span[:2]):
        if joined and start < joined[-1][1]:
            start, earlier_stop, earlier = joined.pop()
            stop, what = max(stop, earlier_stop), {**what, **earlier}
        joined.append((start, stop, what))
    return joined
