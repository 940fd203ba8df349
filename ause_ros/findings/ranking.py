"""The order of findings that were each seen in one scan."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from ause_ros.findings.finding import Finding

# The edge of an object that is otherwise predicted correctly is more often the model's fault.
ATTACHED_WEIGHT = 0.2


def round_robin(pairs: Sequence[Hashable], scores: Sequence[float], apart: Sequence[bool]) -> list[int]:
    """Positions in ranked order: the best of each class pair, then the second best of each, and so on."""
    taken: Counter[Hashable] = Counter()
    keys = {}
    for i in sorted(range(len(pairs)), key=scores.__getitem__, reverse=True):
        keys[i] = taken[pairs[i]], -scores[i] * (1 if apart[i] else ATTACHED_WEIGHT)
        taken[pairs[i]] += 1
    return sorted(keys, key=keys.__getitem__)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Round-robin over class pairs. The order in which the findings are given does not matter."""
    listed = sorted(findings, key=lambda f: (f.scan, f.low, f.pair))
    order = round_robin([f.pair for f in listed], [f.score for f in listed], [f.apart for f in listed])
    return [listed[i] for i in order]
