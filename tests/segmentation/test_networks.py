import json

import numpy as np
import pytest
import torch

from ause_ros.segmentation.networks.base import Normalisation
from ause_ros.segmentation.networks.features import shape_features
from ause_ros.segmentation.networks.salsanext import SalsaNext
from tests.scenes import points_of


def reference_weights(data):
    weights = {}
    for i, (key, shape) in enumerate(
        json.loads((data / "salsanext/state_dict_shapes.json").read_text()).items()
    ):
        u = np.asarray(np.random.RandomState(i).uniform(-1, 1, shape))
        scale = key.endswith(("weight", "running_var"))
        value = u * np.sqrt(3 / np.prod(shape[1:])) if len(shape) == 4 else 1 + 0.25 * u if scale else 0.1 * u
        weights[key] = torch.tensor(value, dtype=torch.float32)
    return weights


@pytest.fixture(scope="module")
def published():
    return SalsaNext(20, Normalisation((0.0,) * 5, (1.0,) * 5), sigma=False).eval()


def test_salsanext_computes_what_the_original_does(published, data, monkeypatch):
    published.load_state_dict(reference_weights(data))
    monkeypatch.setattr(published, "normalised", lambda image: image)  # the reference input already is
    reference = np.load(data / "salsanext/reference.npz")
    with torch.no_grad():
        logits, _ = published(torch.from_numpy(reference["input"]))
    assert np.abs(logits.softmax(dim=1).numpy() - reference["softmax"]).max() < 1e-6


def test_salsanext_has_the_originals_size_and_dropout(published):
    dropped = []
    published(torch.ones(1, 5, 16, 32), lambda x: dropped.append(x.shape[1]) or x)
    assert dropped == [128, 256, 256, 256, 64, 320, 128, 32, 288, 128, 32, 160, 64]
    assert sum(p.numel() for p in published.parameters()) == 6_711_572


def test_features_do_not_change_with_yaw(street, segmenter):
    image = torch.from_numpy(segmenter.projection(points_of(street[0])).image)[None]
    turned = torch.stack([image[:, 0], -image[:, 2], image[:, 1], image[:, 3], image[:, 4]], dim=1)
    assert torch.allclose(torch.stack(shape_features(image)), torch.stack(shape_features(turned)), atol=1e-3)
