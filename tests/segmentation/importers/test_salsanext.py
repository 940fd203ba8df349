import os
import pickle

import numpy as np
import pytest
import torch

from ause_ros import Segmenter
from ause_ros.core.classes import ClassSet
from ause_ros.segmentation.importers.config import KITTI_NORMALISATION
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.networks.salsanext import SalsaNext
from ause_ros.training.recipe import Recipe
from ause_ros.training.start import initial_model
from ause_ros.training.store import DatasetStatistics


@pytest.fixture(scope="module")
def original():
    torch.manual_seed(0)
    return SalsaNext(20, KITTI_NORMALISATION, sigma=False).eval()


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(("prefix", "zipped"), [("module.", False), ("", True)])
def test_a_checkpoint_of_the_published_structure(ause, original, tmp_path, caplog, prefix, zipped):
    optimiser = torch.optim.SGD(original.parameters(), 0.1, momentum=0.9)
    checkpoint = {
        "epoch": 147,
        "state_dict": {prefix + key: x for key, x in original.state_dict().items()},
        "optimizer": optimiser.state_dict(),
        "info": {"valid_iou": np.float64(0.59), "trap": Trap(tmp_path / "sprung")},
        "scheduler": {"initial_scheduler": torch.optim.lr_scheduler.CyclicLR(optimiser, 0, 0.1)},
    }
    torch.save(checkpoint, tmp_path / "SalsaNext", _use_new_zipfile_serialization=zipped)
    assert ause("import", tmp_path / "SalsaNext", "--out", tmp_path / "m.safetensors")[0] == 0
    assert not (tmp_path / "sprung").exists()
    model, image = (Segmenter.load(tmp_path / "m.safetensors", device="cpu").model, torch.rand(1, 5, 16, 32))
    assert caplog.text.count("no σ head") == 1
    assert torch.allclose(model.network(image)[0], original(image)[0][:, 1:], atol=1e-6)
    tuned = initial_model(
        Recipe(), model, ClassSet.load(), model.projection, DatasetStatistics(0, 0, np.ones(2), 1)
    )
    logits, sigma = tuned.network.eval()(image)
    assert torch.equal(logits, model.network(image)[0])
    assert (sigma > 0).all()


@pytest.mark.parametrize(
    ("key", "shape", "cause"),
    [
        (
            "resBlock2.conv3.weight",
            (4, 4),
            "resBlock2.conv3.weight is (4, 4), but in salsanext (128, 128, 3, 3)",
        ),
        ("logits.bias", (17,), "need 20 outputs"),
    ],
)
def test_a_wrong_shape_is_named(ause, original, tmp_path, key, shape, cause):
    torch.save({"state_dict": {**original.state_dict(), key: torch.zeros(shape)}}, tmp_path / "SalsaNext")
    code, printed = ause("import", tmp_path / "SalsaNext", "--out", tmp_path / "m.safetensors")
    assert (code, cause in printed) == (2, True)


def test_without_arch_cfg_only_the_published_network_is_assumed(ause, original, tmp_path):
    torch.save(original.state_dict(), tmp_path / "SalsaNext")
    command = "import", tmp_path / "SalsaNext", "--out", tmp_path / "m.safetensors"
    code, printed = ause(*command, "--classes", "nuscenes")
    assert (code, "range view and normalisation are unknown" in printed) == (2, True)
    code, printed = ause(*command)
    assert (code, "which are KITTI's" in printed) == (0, True)


def test_a_bare_pickle_runs_nothing(ause, tmp_path):
    (tmp_path / "SalsaNext").write_bytes(pickle.dumps(Trap(tmp_path / "sprung"), protocol=2))
    assert ause("import", tmp_path / "SalsaNext", "--out", tmp_path / "m.safetensors")[0] == 2
    assert not (tmp_path / "sprung").exists()


def test_fine_tuning_keeps_the_rows_of_shared_classes(first_starter):
    base, classes = Model.load(first_starter), ClassSet.load("nuscenes")
    tuned = initial_model(Recipe(), base, classes, base.projection, DatasetStatistics(0, 0, np.ones(2), 1))
    new, old = (m.network.head.logits.weight[m.classes.names.index("terrain")] for m in (tuned, base))
    assert torch.equal(new, old)
    assert torch.equal(tuned.network.spread[0].weight, base.network.spread[0].weight)
