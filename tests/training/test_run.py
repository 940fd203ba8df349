import json
import subprocess
import sys
import time

import pytest
import torch
from torch import nn

from ause_ros import Segmenter
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.networks.base import LinearHead, Network
from ause_ros.sources.bag_messages import write_bag
from tests.scenes import ause_process, nuscenes_scans, points_of, read_report

SMALL = [
    "--width=8",
    "--batch=2",
    "--crop=128",
    "--loss-pixels=256",
    "--projection.width=256",
    "--projection.height=32",
    "--simulated=0",
    "--device=cpu",
]


def weights(folder):
    return Model.load(folder / "model.safetensors").network.state_dict()


def test_a_killed_run_resumes_exactly_and_learns(ause, street_folder, tmp_path):
    arguments = ["train", street_folder, *SMALL, "--steps=200", "--checkpoint-every=10", "--out"]
    with ause_process(*arguments, tmp_path / "killed") as process:
        while not (tmp_path / "killed/checkpoint.pt").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed/model.safetensors").exists()
    code, printed = ause(*arguments, tmp_path / "killed")
    assert (code, "resuming after step" in printed) == (0, True)
    assert ause(*arguments, tmp_path / "straight")[0] == 0
    resumed, straight = weights(tmp_path / "killed"), weights(tmp_path / "straight")
    assert all(torch.equal(resumed[key], straight[key]) for key in straight)
    losses = [json.loads(line)["loss"] for line in (tmp_path / "straight/log.jsonl").read_text().splitlines()]
    assert sum(losses[-3:]) / 3 < 0.75 * losses[0]
    code, printed = ause(*arguments, tmp_path / "straight", "--seed=1")
    assert (code, "differs in seed" in printed) == (2, True)


def test_a_diverged_run_stops_and_says_so(ause, street_folder, tmp_path):
    code, printed = ause(
        "train", street_folder, *SMALL, "--steps=50", "--learning-rate=1e9", "--out", tmp_path
    )
    assert (code, "training diverged at step" in printed) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_two_processes_under_torchrun(street_folder, tmp_path):
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port=29631",
    ]
    subprocess.run(
        [*torchrun, "-m", "ause_ros", "train", street_folder, *SMALL, "--steps=3", "--out", tmp_path],
        check=True,
        timeout=200,
    )
    origin = Model.load(tmp_path / "model.safetensors").origin
    assert (origin["scans"], origin["steps"]) == (4, 3)
    assert torch.load(tmp_path / "checkpoint.pt")["run"]["its scans or processes"].endswith(", 2]")


def test_fine_tuning_on_a_bag_with_other_classes(ause, data, tmp_path):
    scans = list(nuscenes_scans(data))
    write_bag(scans[:6], tmp_path / "train")
    write_bag(scans[6:], tmp_path / "held")
    options = [
        "--recipe=finetune",
        "--classes=nuscenes",
        "--sensor.preset=hdl32e",
        "--steps=100",
        "--batch=2",
        "--crop=256",
    ]
    assert (
        ause("train", tmp_path / "train", "--validate", tmp_path / "held", *options, "--out", tmp_path)[0]
        == 0
    )
    classes = read_report(tmp_path)["classes"]  # neither of these two is a class of the starter
    assert classes["driveable-surface"]["iou"] > 0.4
    assert classes["manmade"]["iou"] > 0.1
    assert "non-commercial" in Model.load(tmp_path / "model.safetensors").origin["terms"]


def test_the_papers_experiment_prints_its_table(ause, street_folder, tmp_path):
    (tmp_path / "held").mkdir()
    for leaf in "velodyne", "labels":
        (tmp_path / "held" / leaf).symlink_to(street_folder / leaf)
    code, printed = ause(
        "experiment",
        street_folder,
        "--validate",
        tmp_path / "held",
        *SMALL,
        "--width=4",
        "--steps=2",
        "--projection.width=128",
        "--projection.height=16",
        "--out",
        tmp_path,
    )
    plain, weighted = (read_report(tmp_path / loss)["all"] for loss in ("xe", "wxe"))
    (row,) = [line.split() for line in printed.splitlines() if line.split()[:1] == ["all"]]
    assert (code, row[1:3]) == (0, [f"{plain['iou']:.2f}", f"{weighted['iou']:.2f}"])
    assert plain != weighted


class Tiny(Network):
    """As docs/models.md shows it."""

    stride = (1, 1)

    def __init__(self, classes, normalisation, width=32):
        super().__init__(classes, normalisation)
        self.body = nn.Sequential(nn.Conv2d(5, width, 3, padding=1), nn.ReLU())
        self.head = LinearHead(width, classes)

    def trunk(self, image):
        return [self.body(self.normalised(image))]

    def tail(self, shared, drop):
        return self.head(shared[0], drop)


def test_a_users_own_network_plugs_in(ause, street, street_folder, tmp_path, monkeypatch):
    (info := tmp_path / "tiny-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tiny\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[ause_ros.networks]\ntiny = {__name__}:Tiny\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert (
        ause("train", street_folder, *SMALL, "--architecture=tiny", "--steps=5", "--out", tmp_path / "run")[0]
        == 0
    )
    result = Segmenter.load(tmp_path / "run/model.safetensors", device="cpu")(points_of(street[0]))
    assert result.model[result.confidence > 0].mean() > 0


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--classes=nuscenes", "not in the class set"),
        ("--crop=100", "must divide by 32"),
        ("--architecture=vgg", "no architecture 'vgg'"),
    ],
)
def test_a_bad_recipe_is_named(ause, street_folder, tmp_path, option, cause):
    code, printed = ause("train", street_folder, *SMALL, option, "--out", tmp_path)
    assert (code, cause in printed) == (2, True)
