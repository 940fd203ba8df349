import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from ause_ros import InputError, Segmenter, wrap_module
from ause_ros.segmentation.uncertainty import Masks
from tests.segmentation.importers.examples import (
    MEAN,
    POINTS,
    STD,
    TRAINED_AS,
    SmallNet,
    assert_same_softmax,
    image,
    normalised,
)


def wrapped(module, **changes):
    return wrap_module(module, **{**TRAINED_AS, "device": "cpu", **changes})


def passes(model, count):
    shared = model.network.trunk(image())
    return torch.cat([model.network.tail(shared, Masks(0, [t], model.dropout))[0] for t in range(count)])


def test_the_module_is_not_changed():
    module = SmallNet(middle=nn.Dropout2d(0.2)).train()
    before = copy.deepcopy(module.state_dict())
    model = wrapped(module).model
    assert all(layer.training for layer in module.modules())
    assert all(torch.equal(before[key], x) for key, x in module.state_dict().items())
    assert_same_softmax(model, module.eval()(normalised())[:, 1:])


@pytest.mark.parametrize("own", [{}, {"middle": nn.Dropout2d(0.2), "kernel": 3}])
def test_a_saved_model_gives_the_same_results_and_unpickles_nothing(own, tmp_path, monkeypatch):
    segmenter = wrapped(SmallNet(**own), mc_samples=8)
    expected = segmenter(POINTS)
    segmenter.save(tmp_path / "m.safetensors")
    for owner, name in (torch, "load"), (pickle, "load"), (pickle, "loads"):
        monkeypatch.setattr(owner, name, None)
    found = Segmenter.load(tmp_path / "m.safetensors", device="cpu", mc_samples=8)(POINTS)
    assert np.array_equal(found.label, expected.label)
    assert np.array_equal(found.model, expected.model)
    assert np.median(found.model[found.confidence > 0]) > 1e-3


@pytest.mark.parametrize(
    ("own", "rate", "fused"),
    [
        ({}, 0.1, True),
        ({"before_head": nn.Dropout2d(0.3)}, 0.3, True),
        ({"before_head": nn.Dropout(0.3, inplace=True)}, 0.3, True),
        ({"before_head": lambda x: nn.functional.dropout2d(x, 0.25, training=False)}, 0.25, True),
        ({"middle": nn.Dropout2d(0.0)}, 0.1, True),
        ({"middle": nn.Dropout2d(0.3)}, 0.3, False),
        ({"kernel": 3}, 0.1, False),
    ],
)
def test_its_own_dropout_is_used_or_else_one_is_added(own, rate, fused):
    model = wrapped(SmallNet(**own)).model
    assert (model.dropout, model.network.linear_head() is not None) == (rate, fused)


@pytest.mark.parametrize("kind", [nn.Dropout, nn.Dropout2d])
def test_passes_vary_as_much_as_torchs_own_dropout_makes_them(kind):
    module = SmallNet(middle=kind(0.5), before_head=kind(0.05), kernel=3, outputs=19).eval()
    ours = passes(wrapped(module).model, 300)
    module.middle.train(), module.before_head.train()
    with torch.no_grad():
        theirs = module(normalised().expand(300, -1, -1, -1))
    for summary in lambda x: x, lambda x: x.mean(dim=(2, 3)):  # the mean tells channels from elements
        assert 0.9 < summary(ours).std(dim=0).mean() / summary(theirs).std(dim=0).mean() < 1.1


def test_a_given_rate_replaces_its_own_layers_and_zero_turns_dropout_off():
    module = SmallNet(middle=nn.Dropout2d(0.5))
    assert wrapped(module, dropout=0.2).model.network.linear_head() is not None
    result = wrapped(module, dropout=0)(POINTS)
    assert result.model[result.confidence > 0].max() < 1e-5


def test_the_fused_kernel_agrees_with_the_definition():
    fused = wrapped(SmallNet())
    found, expected = fused(POINTS), Segmenter(fused.model, fused.settings, plain=True)(POINTS)
    assert np.abs(found.predictive - expected.predictive).max() < 1e-3
    assert np.abs(found.model - expected.model).max() < 1e-3


@pytest.mark.parametrize(
    "end", [lambda x: [x.softmax(1), x[:, :3]], lambda x: {"out": x.log_softmax(1), "aux": x[:, :3]}]
)
def test_the_first_of_several_outputs_is_taken(end):
    model = wrapped(nn.DataParallel(SmallNet(end=end))).model
    assert_same_softmax(model, SmallNet().eval()(normalised())[:, 1:])


@pytest.mark.filterwarnings("ignore:.*(deprecated|grad attribute)")
@pytest.mark.parametrize(
    "compiled",
    [partial(torch.compile, backend="eager"), partial(torch.jit.trace, example_inputs=normalised())],
)
def test_a_compiled_module(compiled):
    module = SmallNet().eval()
    assert_same_softmax(wrapped(compiled(module)).model, module(normalised())[:, 1:])


def test_channels_in_another_order_and_a_mask():
    module = SmallNet(inputs=6).eval()
    model = wrapped(module, channels=["x", "y", "z", "intensity", "range", "mask"]).model
    planes = torch.cat([normalised()[:, [1, 2, 3, 4, 0]], image()[:, :1] > 0], dim=1)
    assert_same_softmax(model, module(planes)[:, 1:])


def test_a_network_trained_on_intensities_up_to_255_still_gets_them():
    module = SmallNet().eval()
    model = wrapped(module, mean=[*MEAN[:4], MEAN[4] * 255], std=[*STD[:4], STD[4] * 255]).model
    assert_same_softmax(model, module(normalised())[:, 1:])


def test_a_sensor_preset_keeps_the_size_that_the_network_was_traced_with():
    result = wrapped(SmallNet(), sensor={"preset": "vlp16"})(POINTS)
    assert result.view.image.shape[1:] == (16, 128)


@pytest.mark.parametrize(
    ("module", "changes", "cause"),
    [
        (SmallNet(inputs=8), {}, r"input of \(1, 5, 16, 128\): .*8 channels"),
        (SmallNet(outputs=17), {}, "17 outputs, but 19 classes"),
        (SmallNet(), {"projection": {"height": 16, "width": 128}}, "projection lacks fov_up, fov_down"),
        (SmallNet(), {"mean": [0, 0, 0]}, "five numbers"),
        (SmallNet(), {"std": [1, 1, 1, 1, 0]}, "above 0"),
        (SmallNet(), {"channels": ["normal"]}, "must be among range"),
        (SmallNet(), {"dropout": 1}, "from 0 to 0.9"),
        (SmallNet().state_dict(), {}, "must be a torch.nn.Module"),
    ],
)
def test_what_does_not_fit_is_named(module, changes, cause):
    with pytest.raises(InputError, match=cause):
        wrapped(module, **changes)
