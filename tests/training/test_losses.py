import math

import numpy as np
import pytest
import torch

from ause_ros.training.losses import class_weights, logit_sampling_loss, lovasz_loss
from ause_ros.training.muon import Muon


def test_class_weights_are_equation_1():
    assert class_weights(np.array([3, 1, 0])) == pytest.approx([1 / math.log(x) for x in (1.77, 1.27, 1.02)])


def test_without_sigma_it_is_torchs_weighted_cross_entropy():
    torch.manual_seed(0)
    logits, target, weights = torch.randn(5, 40), torch.randint(5, (40,)), torch.rand(5)
    loss = logit_sampling_loss(logits, torch.zeros(5, 40), torch.randn(10, 5, 40), target, weights)
    assert loss.item() == pytest.approx(torch.nn.functional.cross_entropy(logits.T, target, weights).item())


def test_probabilities_are_averaged_before_the_logarithm():
    noise = torch.tensor([[[1.0], [0]], [[-1.0], [0]]])
    loss = logit_sampling_loss(
        torch.tensor([[1.0], [0]]), torch.ones(2, 1), noise, torch.tensor([0]), torch.ones(2)
    )
    assert loss.item() == pytest.approx(-math.log((1 / (1 + math.exp(-2)) + 0.5) / 2))


def test_lovasz_of_hard_predictions_is_one_minus_the_mean_iou():
    logits = 100 * torch.nn.functional.one_hot(torch.tensor([0, 0, 1, 1, 1])).T.float()
    assert lovasz_loss(logits, torch.tensor([0, 0, 0, 1, 1])).item() == pytest.approx(1 - (2 / 3 + 2 / 3) / 2)


def test_muon_steps_alike_in_weak_and_strong_directions():
    kernel = torch.zeros(25, 3, 1, 1, requires_grad=True)
    kernel.grad = (torch.eye(25, 3) * torch.tensor([1, 0.3, 0.02])).view(25, 3, 1, 1)
    optimiser = Muon([kernel], 0.0, torch.float32)
    optimiser.param_groups[0]["lr"] = 1.0
    optimiser.step()
    assert kernel.detach().flatten(1).diagonal().tolist() == pytest.approx([-1] * 3, abs=0.35)
