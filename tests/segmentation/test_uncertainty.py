import math

import numpy as np
import pytest
import torch

from ause_ros.core.uncertainty import estimate
from ause_ros.segmentation.uncertainty import Masks, draw_noise, summarise


def bits(p):
    return -p * math.log2(p) - (1 - p) * math.log2(1 - p)


def test_two_passes_by_hand():
    passes = torch.tensor([[[0.9, 0.1]], [[0.3, 0.7]]]).log()
    expected = [0, 0.6, bits(0.6), bits(0.6) - (bits(0.9) + bits(0.3)) / 2, (0.1 + 0.3) / 2]
    assert summarise(passes, torch.zeros(1, 2), torch.zeros(1, 2))[:, 0].tolist() == pytest.approx(
        expected, abs=1e-6
    )


def test_logit_samples_are_averaged_within_a_pass():
    noise = torch.tensor([[1.0, 0], [-1.0, 0]])
    _, confidence, _, model, data = summarise(torch.tensor([[[1.0, 0]]] * 3), torch.ones(1, 2), noise)[
        :, 0
    ].tolist()
    expected = (1 / (1 + math.exp(-2)) + 0.5) / 2
    assert (confidence, model, data) == pytest.approx((expected, 0, 1 - expected), abs=1e-6)


@pytest.mark.parametrize("samples", [0, 1, 5, 10])
def test_noise_is_antithetic(samples):
    noise = draw_noise(3, samples, 19)
    assert noise.shape == (max(samples, 1), 19)
    assert np.array_equal(np.sort(noise, axis=0), np.sort(-noise, axis=0))


def test_a_pass_keeps_its_masks_in_any_batch():
    together, alone = Masks(0, range(30), 0.2).kept(1000), Masks(0, [7], 0.2).kept(1000)
    assert np.array_equal(together[7], alone[0])
    assert together.mean() == pytest.approx(0.8, abs=0.01)


def test_a_temperature_divides_the_noise_too():
    noise = torch.tensor([[1.0, 0], [-1.0, 0]])
    confidence = summarise(torch.tensor([[[2.0, 0]]]), torch.full((1, 2), 2.0), noise, temperature=2)[1, 0]
    assert confidence == pytest.approx((1 / (1 + math.exp(-2)) + 0.5) / 2, abs=1e-6)


def test_the_same_definition_works_on_numpy_arrays_with_zeros():
    found = estimate(np.array([[[0.0, 1.0]], [[0.6, 0.4]]], np.float32))
    expected = [1, 0.7, bits(0.7), bits(0.7) - bits(0.6) / 2, 0.2]
    assert np.concatenate(found).tolist() == pytest.approx(expected, abs=1e-6)


def test_balanced_masks_drop_each_channel_once_in_five_passes():
    dropped = ~Masks(0, range(30), 0.2, balanced=True).kept(32)
    assert (dropped.reshape(6, 5, 32).sum(axis=1) == 1).all()
    assert set(dropped.sum(axis=1)) == {6, 7}
    assert len({mask.tobytes() for mask in dropped}) == 30
    assert np.array_equal(~Masks(0, [7], 0.2, balanced=True).kept(32)[0], dropped[7])


@pytest.mark.parametrize("rate", [0.05, 0.15, 0.3, 0.5, 0.8])
def test_balanced_masks_keep_any_rate(rate):
    assert Masks(0, range(7), rate, balanced=True).kept(5000).mean() == pytest.approx(1 - rate, abs=0.01)
