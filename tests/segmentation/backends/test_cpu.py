"""Each CPU kernel against its plain definition."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

from ause_ros.segmentation.backends.cpu import simd
from ause_ros.segmentation.backends.cpu.backend import CpuBackend
from ause_ros.segmentation.backends.cpu.features import metric_features
from ause_ros.segmentation.backends.cpu.layers import Convolution
from ause_ros.segmentation.backends.cpu.sampling import MaskedHead, summarise_features, summarise_passes
from ause_ros.segmentation.backends.plain import Passes, by_pixel, reduce_by_definition
from ause_ros.segmentation.networks.base import LinearHead
from ause_ros.segmentation.networks.metric_features import MetricFeatures
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.uncertainty import SamplingConfig
from tests.scenes import points_of
from tests.segmentation.backends.networks import IDS, NETWORKS, definition, random_network, values

PIXELS = np.arange(3, 104)


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize(("height", "width"), [(1, 1), (7, 13), (16, 70)])
@pytest.mark.parametrize(
    ("size", "stride", "padding", "dilation"),
    [(3, 1, 1, 1), (3, 1, (2, 5), (2, 5)), (3, 2, 1, 1), (1, 1, 0, 1), ((1, 5), (1, 3), (0, 4), 2)],
)
def test_a_convolution_equals_torchs(height, width, size, stride, padding, dilation):
    layer, x = nn.Conv2d(48, 64, size, stride, padding, dilation), torch.randn(1, 48, height, width)
    expected = layer(x)
    added = torch.randn_like(expected)
    assert (Convolution(layer, relu=False)(x) - expected).abs().max() < 2e-5
    assert (Convolution(layer)(x, added=added) - (expected.relu() + added)).abs().max() < 2e-5


def test_a_convolution_joins_two_inputs_and_upsamples():
    layer, (x, y), skip = (
        nn.Conv2d(48, 32, 1),
        torch.randn(1, 48, 5, 9).split(32, 1),
        torch.randn(1, 32, 10, 18),
    )
    expected = interpolate(layer(torch.cat([x, y], 1)).relu(), scale_factor=2) + skip
    assert (Convolution(layer)(x, y, skip, scale=2) - expected).abs().max() < 1e-5


def test_the_features_equal_their_definition(street):
    image = torch.from_numpy(Projection(32, 256)(points_of(street[0])[::19]).image)[None]
    assert 0.2 < image[0, 0].sign().mean() < 0.95  # there are holes to look past
    assert (metric_features(image) - MetricFeatures()(image)).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("classes", "passes", "samples", "scale"), [(19, 30, 10, 3.0), (19, 1, 0, 300.0), (2, 5, 3, 1.0)]
)
def test_the_reduction_of_logits_equals_the_definition(classes, passes, samples, scale):
    given = Passes(scale * torch.randn(passes, 110, classes), 2 * torch.rand(110, classes))
    sampling = SamplingConfig(0, passes, samples, 0.2, temperature=0.8)
    expected = reduce_by_definition(given, PIXELS, sampling)
    assert summarise_passes(given, sampling, PIXELS, exact=True) == pytest.approx(expected, abs=2e-5)


def head_and_its_passes(channels, classes, sigma_bias, sampling):
    head, features = (
        LinearHead(channels, classes, sigma_bias is not None),
        6 * torch.randn(1, channels, 1, 110),
    )
    features[:, ::3] = 0  # as after a ReLU
    if head.sigma:
        nn.init.normal_(head.sigma.weight, 0, 0.02)
        nn.init.constant_(head.sigma.bias, sigma_bias)
    outputs = [head(features, sampling.masks([t])) for t in range(sampling.passes)]
    logits, sigma = torch.stack([by_pixel(f) for f, _ in outputs]), outputs[0][1]
    passes = Passes(logits, torch.zeros_like(logits[0]) if sigma is None else by_pixel(sigma))
    return by_pixel(features).contiguous(), MaskedHead.of(head, sampling), passes


@pytest.mark.parametrize(("channels", "classes", "sigma_bias"), [(32, 19, 0.0), (3, 4, 1.0), (41, 25, None)])
def test_the_fused_head_equals_the_definition(channels, classes, sigma_bias):
    sampling = SamplingConfig(0, 7, 10, 0.2, temperature=1.3, balanced=True)
    features, head, passes = head_and_its_passes(channels, classes, sigma_bias, sampling)
    expected = reduce_by_definition(passes, PIXELS, sampling)
    assert summarise_features(features, head, PIXELS, exact=True) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("sigma_bias", [-4.0, -3.0, -2.0, 0.0, 3.0])
def test_quiet_classes_cost_little_accuracy_whatever_sigma_is(sigma_bias):
    sampling = SamplingConfig(0, 30, 10, 0.2)
    features, head, passes = head_and_its_passes(32, 19, sigma_bias, sampling)
    error = np.abs(
        summarise_features(features, head, PIXELS, exact=False)
        - reduce_by_definition(passes, PIXELS, sampling)
    )
    assert error[1:].max() < 0.01
    assert sigma_bias > -4 or error[1:].max() > 2e-5  # the shortcut was taken


@pytest.mark.parametrize("name", NETWORKS)
def test_a_whole_network_equals_the_definition(name, street):
    network, sampling = random_network(name), SamplingConfig(0, 4, 10, 0.2, temperature=0.2)
    arguments = points_of(street[0])[::40], Projection(20, 128), sampling, 0.3
    found = CpuBackend(network, IDS, torch.float32, exact=True).segment(*arguments)
    expected = definition(network).segment(*arguments)
    assert np.abs(values(found) - values(expected)).max() < 1e-4
    assert (found.label == expected.label).mean() > 0.99
    assert expected.model[expected.confidence > 0].max() > 1e-4


def test_the_bundled_model_runs_in_the_kernels_alone(segmenter, street, monkeypatch):
    monkeypatch.setattr(nn.Conv2d, "forward", None)
    monkeypatch.setattr(MetricFeatures, "forward", None)
    monkeypatch.setattr(CpuBackend, "_by_definition", None)
    assert segmenter(points_of(street[0])).coverage > 0.9


@pytest.mark.parametrize("instructions", ["avx2", "default"])
def test_narrower_vectors_give_the_same(instructions):
    """The kernels follow torch's choice of instructions, which is made when it is imported."""
    lanes = {"avx2": 8, "default": 4}[instructions]
    if lanes >= simd.LANES:
        pytest.skip(f"the other tests already run with {simd.LANES} lanes")
    check = f"from {simd.__name__} import LANES; assert LANES == {lanes}"
    run = (
        f"import pytest; raise SystemExit(pytest.main([{__file__!r}, '-q', '-k', 'beamunet or fused_head']))"
    )
    environment = {**os.environ, "ATEN_CPU_CAPABILITY": instructions}
    subprocess.run([sys.executable, "-c", f"{check}; {run}"], env=environment, check=True)


def test_a_segmenter_can_be_sent_to_another_process(segmenter, street):
    points, sent = points_of(street[0]), pickle.loads(pickle.dumps(segmenter))
    assert np.array_equal(values(sent(points)), values(segmenter(points)))
