"""Small networks and configurations in the forms that users bring."""

import warnings

import numpy as np
import torch
import yaml
from torch import nn

from ause_ros.segmentation.projection import Projection

VIEW = {"height": 16, "width": 128, "fov_up": 10.0, "fov_down": -30.0}
MEAN, STD = [11.0, 1.0, 0.5, -1.0, 0.3], [10.0, 9.0, 8.0, 1.5, 0.2]
TRAINED_AS = {"projection": VIEW, "mean": MEAN, "std": STD, "classes": "semantickitti"}
POINTS = np.random.default_rng(0).uniform([-20, -20, -3, 0], [20, 20, 1, 1], (4000, 4)).astype(np.float32)


class SmallNet(nn.Module):
    """It has a skip connection round `middle`, and BatchNorm with statistics of its own."""

    def __init__(self, middle=None, before_head=None, end=None, kernel=1, inputs=5, outputs=20):
        super().__init__()
        torch.manual_seed(0)
        self.stem = nn.Sequential(nn.Conv2d(inputs, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())
        self.down = nn.Conv2d(8, 8, 3, stride=2, padding=1)
        self.head = nn.Conv2d(8, outputs, kernel, padding=kernel // 2)
        self.middle, self.before_head, self.end = (f or nn.Identity() for f in (middle, before_head, end))
        self.stem[1].running_mean.normal_(0, 0.2)
        self.head.weight.data *= 5

    def forward(self, x):
        skip = self.stem(x)
        deep = nn.functional.interpolate(self.middle(self.down(skip)), skip.shape[2:], mode="bilinear")
        return self.end(self.head(self.before_head(skip + deep)))


def image():
    """The range view of POINTS, (1, 5, H, W)."""
    return torch.from_numpy(Projection(**VIEW)(POINTS).image)[None]


def normalised():
    mean, std = (torch.tensor(values).view(1, 5, 1, 1) for values in (MEAN, STD))
    return (image() - mean) / std * (image()[:, :1] > 0)


def assert_same_softmax(model, logits, tolerance=1e-4):
    """Without dropout, the model gives the softmax of these logits."""
    found = model.network(image())[0]
    assert torch.allclose(found.softmax(dim=1), logits.float().softmax(dim=1), atol=tolerance)


def export_onnx(module, inputs, path, opset_version=17, **how):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, tuple(inputs), path, dynamo=False, opset_version=opset_version, **how)


def write_arch_cfg(folder, **changes):
    sensor = {"fov_up": 10, "fov_down": -30, "img_prop": {"width": 128, "height": 16}}
    sensor.update({"img_means": MEAN, "img_stds": STD, **changes})
    (folder / "arch_cfg.yaml").write_text(yaml.safe_dump({"dataset": {"sensor": sensor}}))
