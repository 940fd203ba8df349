"""The one definition of the label, the confidence and the three uncertainties. It needs no torch."""

import math
from typing import Any, NamedTuple

import numpy as np

_TINY = 1e-30  # under the logarithm, so that 0·log 0 is 0


class Estimate(NamedTuple):
    """Arrays of (N,). All but `winner` lie in [0, 1]. Entropies are divided by log C."""

    winner: Any  # the column, 0 to C - 1, with the highest mean probability
    confidence: Any  # that probability
    predictive: Any  # the entropy of the mean prediction
    model: Any  # mutual information: `predictive` less the mean entropy of the passes
    data: Any  # 1 less the top probability, averaged over the passes


def estimate(probabilities: Any, library: Any = np) -> Estimate:
    """From the (T, N, C) float32 probabilities of T passes or ensemble members.

    `library` is the module that the array belongs to: numpy or torch.
    """

    def entropy(p: Any) -> Any:
        return (p * library.log(1 / p.clip(min=_TINY))).sum(-1) / math.log(p.shape[-1])

    mean = probabilities.mean(0)
    predictive = entropy(mean)  # the paper's eq. 3
    model = predictive - entropy(probabilities).mean(0)  # eq. 4
    data = (1 - library.amax(probabilities, -1)).mean(0)  # eq. 2
    return Estimate(
        mean.argmax(-1), *(x.clip(0, 1) for x in (library.amax(mean, -1), predictive, model, data))
    )
