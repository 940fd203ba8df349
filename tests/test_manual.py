"""The commands and Python examples of docs/models.md and docs/tutorial.md, run from the pages."""

import csv
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from ause_ros import Segmenter
from ause_ros.core.classes import ClassSet
from ause_ros.segmentation.importers.config import KITTI_NORMALISATION
from ause_ros.segmentation.model import ARCHITECTURES, Model
from ause_ros.segmentation.networks.salsanext import SalsaNext
from ause_ros.segmentation.projection import Projection
from ause_ros.sources.bag_writer import write_bag
from ause_ros.sources.street import Street
from tests.scenes import points_of, read_report, write_sequence
from tests.segmentation.importers.examples import SmallNet, export_onnx

DOCS = Path(__file__).parents[1] / "docs"
FEW_STEPS = ["--steps", "2", "--batch", "1"]


def blocks(page, heading, language):
    """The code blocks of the section whose heading starts so."""
    sections = re.split(r"\n##+ ", (DOCS / page).read_text("utf-8"))
    (section,) = (section for section in sections if section.startswith(heading))
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_commands(ause):
    """Runs a section's commands, with training cut short. Returns what they printed."""

    def run(page, heading):
        printed = ""
        for line in "".join(blocks(page, heading, "sh")).splitlines():
            program, *arguments = shlex.split(line, comments=True)
            optimises = arguments[0] == "train" and "sigma" not in arguments
            code, output = ause(*arguments, *(FEW_STEPS if optimises else []))
            assert (program, code) == ("./run", 0), output
            printed += output
        return printed

    return run


def run_python(heading, **names):
    for block in blocks("models.md", heading, "python"):
        exec(block, names)
    return names


@pytest.fixture
def dataset(street):
    for name, scan in ("00", street[1]), ("08", street[0]):
        write_sequence([scan], Path("dataset/sequences", name))


def write_arch_cfg(folder):
    Path(folder).mkdir()
    Path(folder, "arch_cfg.yaml").write_text(blocks("models.md", "arch_cfg.yaml", "yaml")[0])


def test_a_module(street):
    points = points_of(street[0])
    result = run_python("A PyTorch module", net=SmallNet(), points=points)["result"]
    assert np.array_equal(Segmenter.load("net.safetensors")(points).label, result.label)


@pytest.mark.usefixtures("dataset")
def test_an_onnx_file_and_its_sigma_head(run_commands):
    write_arch_cfg("cenet")
    export_onnx(SmallNet(), [torch.zeros(1, 5, 64, 1024)], "cenet/model.onnx")
    run_commands("models.md", "An ONNX file")
    assert read_report(Path("out"))["segmenter"]["model"].startswith("cenet.safetensors")

    Path("cenet.safetensors").rename("imported.safetensors")
    run_commands("models.md", "Adding a σ head")
    old, new = (Model.load(f).network.state_dict() for f in ("imported.safetensors", "run/model.safetensors"))
    assert set(new) - set(old) == {"head.sigma.weight", "head.sigma.bias"}
    assert all(torch.equal(old[key], new[key]) for key in old)


def test_a_checkpoint(run_commands):
    write_arch_cfg("pretrained")
    weights = SalsaNext(20, KITTI_NORMALISATION, sigma=False).state_dict()
    torch.save({"state_dict": weights}, "pretrained/SalsaNext")
    run_commands("models.md", "A SalsaNext checkpoint")
    assert Model.load("salsanext.safetensors").projection == Projection(64, 1024, 3, -25)


@pytest.mark.usefixtures("dataset")
def test_saved_predictions(run_commands, street):
    Path("saved").mkdir()
    truth = ClassSet.load().indices(street[0].labels.field("label"))
    np.save(f"saved/{street[0].name}.npy", 5 * np.eye(20, dtype=np.float32)[truth])  # logits
    run_commands("models.md", "Saved predictions")
    assert read_report(Path("out"))["all"]["iou"] == 1


def test_arrays():
    probabilities = [[0.8, 0.1, 0.1], [0.5, 0.4, 0.1], [0.1, 0.1, 0.8], [0.1, 0.8, 0.1]]
    figures = run_python("Arrays", probabilities=probabilities, labels=[0, 1, 2, 255])["figures"]
    assert [entry.iou for entry in figures.classes.values()] == [0.5, 0, 1]


@pytest.mark.usefixtures("dataset")
def test_an_architecture(run_commands, monkeypatch):
    tiny = run_python("Your own architecture")["Tiny"]
    monkeypatch.setitem(ARCHITECTURES, "tiny", tiny)  # as its entry point would
    run_commands("models.md", "Your own architecture")
    assert isinstance(Model.load("run/model.safetensors").network, tiny)


def test_the_tutorial(run_commands, street):
    def step(number):
        return run_commands("tutorial.md", f"{number}. ")

    others = list(Street(scans=4, seed=1).read())
    write_bag(street[:3], Path("labelled.mcap"))
    write_bag(others[:2], Path("held_out.mcap"))
    write_bag([replace(scan, labels=None) for scan in others[2:]], Path("drive.mcap"))

    step(1)
    assert len(list(Path("predictions").rglob("*.label"))) == 2
    step(2)
    step(3)
    assert Model.load("calibrated.safetensors").promise.precision == 0.95
    step(4)
    assert read_report(Path("survey"))["picks"]

    with Path("labelled_report/findings.csv").open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    Path("verdicts.csv").write_text(f"id,verdict\n{first['id']},label\n")
    assert f"{first['truth']} to {first['predicted']}" in step(5)
    step(6)
    assert Model.load("vehicle.safetensors").origin["scans"] == 3
