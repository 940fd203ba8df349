import math

import numpy as np
import pytest
import torch

from ause_ros.segmentation.backends import kernel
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


@pytest.mark.parametrize(
    ("classes", "passes", "samples", "scale"), [(19, 30, 10, 3.0), (19, 1, 0, 300.0), (2, 5, 3, 1.0)]
)
def test_the_kernel_gives_the_definition(classes, passes, samples, scale):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, scale, (passes, 101, classes)).astype(np.float32)
    sigma, noise = (rng.uniform(0, 2, (101, classes)).astype(np.float32), draw_noise(0, samples, classes))
    out = np.empty((5, 101), np.float32)
    kernel.summarise_logits(logits, sigma, 1.0, np.arange(101), noise, (0,) * classes, out, 0)
    assert out == pytest.approx(summarise(*map(torch.from_numpy, (logits, sigma, noise))).numpy(), abs=1e-5)
