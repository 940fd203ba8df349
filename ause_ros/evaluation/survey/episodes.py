"""Episodes: scans in a row that drifted from a baseline, or from the rest of their drive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from ause_ros.evaluation.drift import drift, runs
from ause_ros.evaluation.profile import Profile, ProfileFigures
from ause_ros.evaluation.survey.steps import Step

MIN_SCANS = 3  # that must show a kind of drift
MAX_GAP = 2  # steps without it that do not end its episode
Span = tuple[int, int, dict[str, str]]  # the first step, the one after the last, and descriptions by kind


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

    def drift_of_sum(kind: str, chosen: Sequence[int]) -> str:
        first, *rest = (steps[at].profile for at in chosen)
        return drift(usual, sum(rest, first).summary(names)).get(kind, "")

    spans: list[Span] = []
    for kind in sorted(set().union(*kinds)):
        describe = partial(drift_of_sum, kind)
        lasting = _lasting([at for at, own in enumerate(kinds) if kind in own], steps, describe)
        for start, stop in _bridged(np.isin(np.arange(len(steps)), list(lasting))):
            own = [at for at in range(start, stop) if at in lasting]
            spans.append((start, stop, {kind: describe(own) or lasting[own[0]]}))
    return [Episode(sum(steps[start + 1 : stop], steps[start]), what) for start, stop, what in _joined(spans)]


def _lasting(
    drifted: list[int], steps: list[Step], describe: Callable[[Sequence[int]], str]
) -> dict[int, str]:
    """The `drifted` steps whose drift also shows in a sum of `MIN_SCANS` scans, with its description.

    A dark car beside the road empties a sector too, but another one in each scan.
    """
    lasting = {}
    for first in range(len(drifted)):
        window = drifted[first : first + 1]
        for at in drifted[first + 1 : first + MIN_SCANS]:
            if _scans(steps, window) < MIN_SCANS and at - window[-1] <= MAX_GAP + 1:
                window.append(at)
        if _scans(steps, window) >= MIN_SCANS and (description := describe(window)):
            lasting.update(dict.fromkeys(window, description))
    return lasting


def _scans(steps: list[Step], chosen: list[int]) -> int:
    return sum(int(steps[at].profile.scans[0]) for at in chosen)


def _bridged(drifted: np.ndarray) -> list[list[int]]:
    """The runs of True, with short gaps filled."""
    filled = drifted.copy()
    for start, stop in runs(~drifted):
        filled[start:stop] = start > 0 and stop < len(drifted) and stop - start <= MAX_GAP
    spans: list[list[int]] = runs(filled).tolist()
    return spans


def _joined(spans: list[Span]) -> list[Span]:
    """Kinds of drift that overlap in time are one episode."""
    joined: list[Span] = []
    for start, stop, what in sorted(spans, key=lambda span: span[:2]):
        if joined and start < joined[-1][1]:
            start, earlier_stop, earlier = joined.pop()
            stop, what = max(stop, earlier_stop), {**what, **earlier}
        joined.append((start, stop, what))
    return joined
