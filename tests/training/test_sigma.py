import numpy as np
import pytest
import torch
from torch import nn

from ause_ros import InputError, wrap_module
from ause_ros.core.classes import ClassSet
from ause_ros.segmentation.importers.config import KITTI_NORMALISATION, NetworkConfig
from ause_ros.segmentation.projection import Projection
from ause_ros.training.sigma import fit_sigma
from tests.segmentation.importers.examples import POINTS, TRAINED_AS, VIEW, SmallNet, image

MEMBERS = np.eye(20, dtype=bool)[:, 1:]


@pytest.mark.parametrize("own", [{}, {"middle": nn.Dropout2d(0.2), "kernel": 3}])
def test_sigma_grows_where_labels_are_noisy_and_nothing_else_changes(own):
    module = SmallNet(**own)
    module.head.weight.data *= 4  # a confident network
    base, view = wrap_module(module, **TRAINED_AS, device="cpu").model, Projection(**VIEW)(POINTS)
    logits = base.network(image())[0]
    predicted = logits[0].argmax(dim=0).numpy().ravel()[view.pixel] + 1
    noise = np.random.default_rng(0).integers(1, 20, len(POINTS))
    labels = np.where(POINTS[:, 1] > 0, noise, predicted)
    fitted = fit_sigma(base, [(view, labels)], MEMBERS)
    new_logits, sigma = fitted.network(image())
    y = image()[0, 2]
    assert sigma[0][:, y > 5].mean() > 2 * sigma[0][:, y < -5].mean()
    assert torch.equal(new_logits, logits)
    assert (base.network.has_sigma, fitted.network.has_sigma) == (False, True)


def test_salsanext_gets_a_sigma_head_too():
    config = NetworkConfig(Projection(**VIEW), KITTI_NORMALISATION, ClassSet.load())
    base = config.model("salsanext", {"width": 4, "sigma": False}, 0.2, "narrow")
    fitted = fit_sigma(base, [(config.projection(POINTS), np.ones(len(POINTS), np.uint8))], MEMBERS)
    logits, sigma = fitted.network(image())
    assert torch.equal(logits, base.network.eval()(image())[0])
    assert sigma.std() > 0  # a new layer gives one value everywhere


def test_scans_without_labelled_points_are_refused():
    base = wrap_module(SmallNet(), **TRAINED_AS, device="cpu").model
    with pytest.raises(InputError, match="no labelled point"):
        fit_sigma(base, [(Projection(**VIEW)(POINTS), np.zeros(len(POINTS), np.uint8))], MEMBERS)
