"""The paper's loss and class weights, and a Lovász term."""

import math

import numpy as np
import torch
from torch import Tensor


def class_weights(points: np.ndarray) -> np.ndarray:
    """Eq. 1, from the number of points in each class."""
    return 1 / np.log(1.02 + points / points.sum())


def logit_sampling_loss(
    logits: Tensor, sigma: Tensor, noise: Tensor, target: Tensor, weights: Tensor
) -> Tensor:
    """Eq. 2, negated, as a weighted mean. Logits and σ are (C, P), and the noise (S, C, 1 or P)."""
    log_p = torch.log_softmax(logits + sigma * noise, dim=1)
    log_right = log_p.gather(1, target.expand(len(noise), 1, -1))[:, 0]
    losses = math.log(len(noise)) - torch.logsumexp(log_right, dim=0)
    return (losses * weights[target]).sum() / weights[target].sum()


def lovasz_loss(logits: Tensor, target: Tensor) -> Tensor:
    """A convex stand-in for 1 − IoU (Berman et al., 2018), over the classes that are present."""
    present = target.unique()
    member = (target == present[:, None]).float()
    errors, order = (member - logits.softmax(dim=0)[present]).abs().sort(dim=1, descending=True)
    member = member.gather(1, order)
    size = member.sum(dim=1, keepdim=True)
    jaccard = 1 - (size - member.cumsum(dim=1)) / (size + (1 - member).cumsum(dim=1))
    return (errors * jaccard.diff(dim=1, prepend=torch.zeros_like(size))).sum(dim=1).mean()
