import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from torch import nn

from ause_ros import InputError, Segmenter
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.networks.base import LinearHead, Network
from ause_ros.sources.bag_writer import write_bag
from ause_ros.training.recipe import Recipe
from tests.scenes import ause_process, nuscenes_scans, points_of, read_report, write_sequence

SMALL = [
    "--recipe=kitti",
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
    assert len(set(torch.load(tmp_path / "checkpoint.pt")["run"]["its points or labels"])) == 2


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
    tuned = Segmenter.load(tmp_path / "model.safetensors", device="cpu")
    assert (tuned.sensor.preset, "non-commercial" in tuned.model.origin["terms"]) == ("hdl32e", True)


def test_the_papers_experiment_prints_its_table(ause, street, street_folder, tmp_path):
    write_sequence(street[2:], tmp_path / "held")
    code, printed = ause(
        "experiment",
        street_folder,
        "--validate",
        tmp_path / "held",
        *SMALL[1:],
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


def origin(folder):
    return Model.load(folder / "model.safetensors").origin


def test_a_recipe_mixes_sensors_label_sets_and_boxes(ause, street, data, tmp_path):
    write_sequence(street, tmp_path / "street")
    write_sequence(list(nuscenes_scans(data))[:2], tmp_path / "nuscenes-1")
    shutil.rmtree(write_sequence(street[1:2], tmp_path / "boxed") / "labels")
    (tmp_path / "boxed/boxes.csv").write_text(
        "scan,class,x,y,z,length,width,height,yaw\n1,truck,0,0,0,60,60,2,0"
    )
    (tmp_path / "recipe.yaml").write_text(
        "architecture: beamunet\nsteps: 3\nwidth: 4\nbatch: 1\ncrop: 64\nsources:\n"
        "- {path: street, leave_out: [1, 3], share: 2}\n"
        "- {path: 'nuscenes-*', label_classes: nuscenes-as-semantickitti, sensor: {min_range: 2}}\n"
        "- {path: boxed}\n"
    )
    arguments = "--recipe", tmp_path / "recipe.yaml", "--out", tmp_path / "run"
    code, printed = ause("train", tmp_path, *arguments)
    assert (code, "step 3 of 3" in printed) == (0, True), printed
    assert origin(tmp_path / "run")["scans"] == 5
    assert origin(tmp_path / "run")["points"]["truck"] > 10_000
    assert "street is not in" in ause("train", tmp_path / "boxed", *arguments)[1]


def test_validation_scans_are_never_trained_on(ause, street, street_folder, tmp_path):
    held = write_sequence(street[1:], tmp_path / "held")
    code, printed = ause("train", street_folder, "--validate", held, *SMALL, "--steps=1", "--out", tmp_path)
    assert (code, "3 scans are also validation scans" in printed, origin(tmp_path)["scans"]) == (0, True, 1)


def test_a_checkpoint_belongs_to_its_points(ause, street, tmp_path):
    arguments = "train", write_sequence(street[:1], tmp_path / "s"), *SMALL, "--steps=1", "--out", tmp_path
    assert ause(*arguments)[0] == 0
    (points_of(street[0]) + np.float32([0, 0, 0.1, 0])).tofile(tmp_path / "s/velodyne/000000.bin")
    code, printed = ause(*arguments)
    assert (code, "differs in its points or labels" in printed) == (2, True)


def test_sequences_choose_from_a_root(ause, street, tmp_path):
    for number, scans in ("00", street[:1]), ("15", street[1:]):
        write_sequence(scans, tmp_path / "sequences" / number)
    assert ause("train", tmp_path, "--sequences=15", *SMALL, "--steps=1", "--out", tmp_path / "run")[0] == 0
    assert origin(tmp_path / "run")["scans"] == 3


def test_the_default_recipe_takes_other_classes_and_settings(ause, data, tmp_path):
    folder = write_sequence(list(nuscenes_scans(data))[:1], tmp_path / "s")
    options = "--classes=nuscenes", "--sensor.pose=0,0,0,0,0,90", "--steps=1", "--simulated=1", "--width=4"
    assert ause("train", folder, *options, "--out", tmp_path)[0] == 0
    assert origin(tmp_path)["scans"] == 2


def test_a_format_1_checkpoint_resumes_with_the_recipe_of_its_day(ause, released, tmp_path):
    shutil.copyfile(released / "3f78cdb/run/checkpoint.pt", tmp_path / "checkpoint.pt")
    code, printed = ause("train", released / "3f78cdb/scans", "--out", tmp_path)
    assert (code, "resuming after step 6" in printed) == (0, True), printed


def test_an_option_of_the_network_takes_effect_or_is_refused():
    assert Recipe.load("starter").with_options({"width": 8}).architecture == "beamunet"
    assert Recipe.load("starter").with_options({"projection.width": 512}).architecture == "rangeunet"
    with pytest.raises(InputError, match="beamunet finds its own view"):
        Recipe.load("starter").with_options({"projection.width": 512, "architecture": "beamunet"})
    with pytest.raises(InputError, match="width has no effect with start_from"):
        Recipe.load("finetune").with_options({"width": 8})


def test_self_training_learns_from_scans_without_labels(ause, street, segmenter, tmp_path):
    shutil.rmtree(write_sequence(street[:1], tmp_path / "s") / "labels")
    assert "has no labels" in ause("train", tmp_path / "s", "--recipe=finetune", "--out", tmp_path)[1]
    assert (
        ause("train", tmp_path / "s", "--recipe=adapt", "--steps=1", "--batch=1", "--out", tmp_path)[0] == 0
    )
    result = segmenter(points_of(street[0]))
    road = result.confidence[result.label == 40]
    assert 0.99 * (road > 0.9).sum() <= origin(tmp_path)["points"]["road"] < len(road)


def test_a_looped_bag_trains_on_each_scan_once(ause, street, tmp_path):
    write_bag(street[:2] * 2, tmp_path / "looped")
    assert ause("train", tmp_path / "looped", *SMALL, "--steps=1", "--out", tmp_path)[0] == 0
    assert origin(tmp_path)["scans"] == 2
