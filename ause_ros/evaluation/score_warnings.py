"""The monitor's warnings about the scores of a run."""

import numpy as np

from ause_ros.evaluation.result import Result
from ause_ros.evaluation.window import Window
from ause_ros.metrics.promise import broken_promises, check_promise
from ause_ros.metrics.tally import MIN_COVERAGE


def score_warnings(result: Result, window: Window) -> dict[str, str]:
    """By kind. They take no time, so they need not wait for the figures."""

    def broken(trusted: np.ndarray) -> str:
        return "; ".join(broken_promises(check_promise(trusted, result.classes.names, result.promised)))

    found = {}
    if not_numbers := result.tally.not_numbers.max():
        found["nan"] = f"{not_numbers} uncertainties were NaN, and count as the most uncertain"
    coverage = result.tally.coverage(has_confidence=bool(result.settings.fields.confidence))
    if coverage is not None and coverage < MIN_COVERAGE:
        found["coverage"] = f"the model saw only {coverage:.0%} of the labelled points, which flatters AUSE"
    if lines := broken(result.tally.trusted):
        found["promise"] = lines
    if (recent := window.trusted(result)) is not None and (lines := broken(recent)):
        found["recent_promise"] = f"in the recent window, {lines}"
    return found
