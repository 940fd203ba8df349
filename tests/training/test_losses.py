import math

import numpy as np
import pytest
import torch

from ause_ros.training.losses import class_weights, logit_sampling_loss, lovasz_loss
from ause_ros.training.muon import Muon


def test_class_weights_are_equation_1():
    members = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]], bool)
    expected = [1 / math.log(x) for x in (1.77, 1.27, 1.02, 2.02)]
    assert class_weights(np.array([3, 1, 0]), members) == pytest.approx(expected)


def test_without_sigma_it_is_torchs_weighted_cross_entropy():
    torch.manual_seed(0)
    logits, target, weights = torch.randn(5, 40), torch.randint(5, (40,)), torch.rand(5)
    allowed = torch.eye(5)[:, target]
    loss = logit_sampling_loss(logits, torch.zeros(5, 40), torch.randn(10, 5, 40), allowed, weights[target])
    assert loss.item() == pytest.approx(torch.nn.functional.cross_entropy(logits.T, target, weights).item())


def test_probabilities_are_averaged_before_the_logarithm():
    noise, first = torch.tensor([[[1.0], [0]], [[-1.0], [0]]]), torch.tensor([[1.0], [0]])
    loss = logit_sampling_loss(first, torch.ones(2, 1), noise, first, torch.ones(1))
    assert loss.item() == pytest.approx(-math.log((1 / (1 + math.exp(-2)) + 0.5) / 2))


def test_a_coarse_label_takes_the_sum_of_its_classes():
    logits, allowed = torch.tensor([[0.5], [0.3], [0.2]]).log(), torch.tensor([[True], [False], [True]])
    loss = logit_sampling_loss(logits, torch.zeros(3, 1), torch.zeros(1, 3, 1), allowed, torch.ones(1))
    assert loss.item() == pytest.approx(-math.log(0.7))


def hard(predicted, classes):
    return 100 * torch.nn.functional.one_hot(torch.tensor(predicted), classes).T.float()


def test_lovasz_of_hard_predictions_is_one_minus_the_mean_iou():
    loss = lovasz_loss(hard([0, 0, 1, 1, 1], 2), torch.tensor([0, 0, 0, 1, 1]), torch.eye(2))
    assert loss.item() == pytest.approx(1 - (2 / 3 + 2 / 3) / 2)


def test_lovasz_blames_no_class_that_a_coarse_label_allows():
    members, target = torch.tensor([[1, 0, 0], [1, 1, 0], [0, 0, 1]]), torch.tensor([0, 1, 1, 2])
    assert lovasz_loss(hard([0, 0, 1, 2], 3), target, members).item() == pytest.approx(0, abs=1e-6)
    assert lovasz_loss(hard([0, 2, 1, 2], 3), target, members).item() == pytest.approx(
        (0 + 1 / 3 + 1 / 2) / 3
    )


def test_muon_steps_alike_in_weak_and_strong_directions():
    kernel = torch.zeros(25, 3, 1, 1, requires_grad=True)
    kernel.grad = (torch.eye(25, 3) * torch.tensor([1, 0.3, 0.02])).view(25, 3, 1, 1)
    optimiser = Muon([kernel], 0.0, torch.float32)
    optimiser.param_groups[0]["lr"] = 1.0
    optimiser.step()
    assert kernel.detach().flatten(1).diagonal().tolist() == pytest.approx([-1] * 3, abs=0.35)
