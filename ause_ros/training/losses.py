"""The paper's loss and class weights, and a Lovász term, for labels that may stand for several classes.

`members` is (labels, C) bool, from a `LabelTable`. A label's probability is the sum over its classes.
"""

import math

import numpy as np
import torch
from torch import Tensor


def class_weights(points: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Eq. 1 for each label, from the number of points in each class."""
    weights: np.ndarray = 1 / np.log(1.02 + members @ points / points.sum())
    return weights


def logit_sampling_loss(
    logits: Tensor, sigma: Tensor, noise: Tensor, allowed: Tensor, weights: Tensor
) -> Tensor:
    """Eq. 2, negated, as a mean weighted by (P,) `weights`.

    Logits, σ and the `allowed` classes are (C, P), and the noise is (S, C, 1 or P).
    """
    right = (torch.softmax(logits + sigma * noise, dim=1).mean(dim=0) * allowed).sum(dim=0)
    return -(torch.log(right + math.exp(-30)) * weights).sum() / weights.sum()


def lovasz_loss(logits: Tensor, target: Tensor, members: Tensor) -> Tensor:
    """A convex stand-in for 1 − IoU (Berman et al., 2018), over the labels that are present.

    A point whose own label is coarser than the one being judged may or may not be of it, and is left out.
    """
    present, sets = target.unique(), members.float()
    shared = (sets[present] @ sets.T)[:, target]
    member = (shared == sets.sum(dim=1)[target]).float()
    known = member + (shared == 0)
    errors = (member - sets[present] @ logits.softmax(dim=0)).abs() * known
    errors, order = errors.sort(dim=1, descending=True)
    member = member.gather(1, order)
    size = member.sum(dim=1, keepdim=True)
    jaccard = 1 - (size - member.cumsum(dim=1)) / (size + (1 - member).cumsum(dim=1))
    return (errors * jaccard.diff(dim=1, prepend=torch.zeros_like(size))).sum(dim=1).mean()


def disagreement_loss(first: Tensor, second: Tensor) -> Tensor:
    """The mutual information between two dropout passes' (C, P) logits, summed over the points."""
    log_p = torch.stack([first, second]).log_softmax(dim=1)
    log_mean = log_p.logsumexp(dim=0) - math.log(2)
    return (log_p.exp() * (log_p - log_mean)).sum() / 2
