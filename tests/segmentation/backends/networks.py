"""Small networks with random weights, and backends for them."""

import numpy as np
import torch
from torch import nn

from ause_ros.segmentation.backends.plain import PlainBackend
from ause_ros.segmentation.networks.base import Normalisation
from ause_ros.segmentation.networks.beamunet import BeamUNet
from ause_ros.segmentation.networks.rangeunet import RangeUNet
from ause_ros.segmentation.networks.salsanext import SalsaNext

IDS = np.arange(20, dtype=np.uint16) * 3 + 7
SCALES = Normalisation((0.0,) * 5, (10.0, 10.0, 10.0, 1.0, 1.0))
NETWORKS = {
    "beamunet": lambda: BeamUNet(19, SCALES),
    "narrow rangeunet": lambda: RangeUNet(19, SCALES, width=4),
    "dropout throughout": lambda: RangeUNet(19, SCALES, dropout_throughout=True),
    "salsanext": lambda: SalsaNext(19, SCALES, width=8),
    "salsanext without σ": lambda: SalsaNext(19, SCALES, width=4, sigma=False),
}


def random_network(name):
    torch.manual_seed(0)
    network = NETWORKS[name]().eval()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 1, 2)
            nn.init.normal_(module.running_mean, 0, 0.1)
    return network


def definition(network, device="cpu"):
    return PlainBackend(network, IDS, torch.device(device), torch.float32)


def values(result):
    return np.stack([result.confidence, result.predictive, result.model, result.data])
