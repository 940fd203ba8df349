import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from ause_ros import Segmenter
from ause_ros.core.model_file import read_promise
from ause_ros.segmentation.model import STARTER
from tests.scenes import points_of, read_report


@pytest.fixture
def streets(data, tmp_path):
    """One scan from each of eleven places."""
    folder = tmp_path / "streets"
    for leaf, suffix in ("velodyne", ".bin"), ("labels", ".label"):
        (folder / leaf).mkdir(parents=True)
        for number, file in enumerate(sorted(data.glob(f"semantickitti/sequences/*/{leaf}/000000{suffix}"))):
            (folder / leaf / f"{number:06}{suffix}").symlink_to(file)
    return folder


def test_a_calibrated_model_keeps_its_weights_and_its_promise(ause, streets, scans08, tmp_path):
    model = tmp_path / "calibrated.safetensors"
    code, said = ause("calibrate", streets, "--out", model, "--target", 0.9)
    assert code == 0, said
    assert "The promise is for data like these scans" in said
    assert "motorcyclist is not trusted: " in said
    np.testing.assert_equal(load_file(model), load_file(STARTER))
    promise, result = read_promise(model), Segmenter.load(model)(points_of(scans08[0]))
    road = (result.label == 40) & (result.confidence > 0)
    assert (result.trusted[road] == (result.predictive[road] <= np.float32(promise.thresholds["road"]))).all()

    assert ause("evaluate", streets, "--model", model, "--out", tmp_path / "out", "--gate", "promise")[0] == 0
    overall = read_report(tmp_path / "out")["all"]
    assert overall["trusted"]["precision"] > overall["trusted"]["promised"] == 0.9
    # The fit saw a weighted sample, interpolated between temperatures. The evaluation saw every point.
    assert overall["trusted"]["share"] == pytest.approx(promise.evidence["trusted"], abs=0.03)
    assert overall["ece"] == pytest.approx(promise.evidence["ece_after"], abs=0.005)


def test_one_place_is_too_little_evidence(ause, streets, tmp_path):
    for file in streets.glob("*/*"):
        first = file.with_stem("000000").resolve()
        file.unlink()
        file.symlink_to(first)
    code, said = ause("calibrate", streets, "--out", tmp_path / "m.safetensors", "--mc-samples", 2)
    assert code == 0
    assert (
        "road is not trusted: too little evidence, as it was seen in too few places: it needs about" in said
    )
    assert read_promise(tmp_path / "m.safetensors").thresholds == {}


def test_classes_that_the_labels_merge_share_a_threshold(ause, streets, tmp_path):
    classes = Segmenter.load().classes.to_dict()
    parking = classes["classes"].pop("parking")
    classes["classes"]["road"].update(covers=["road", "parking"], ids=[40, 60, *parking["ids"]])
    (tmp_path / "coarse.yaml").write_text(json.dumps(classes))
    options = "--label-classes", tmp_path / "coarse.yaml", "--target", 0.8, "--mc-samples", 2
    code, said = ause("calibrate", streets, "--out", tmp_path / "m.safetensors", *options)
    assert code == 0, said
    assert "the labels do not tell road, parking apart" in said
    thresholds = read_promise(tmp_path / "m.safetensors").thresholds
    assert thresholds["road"] == thresholds["parking"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--target", 95), "0.95 means 95%"),
        (("--label-classes", "nuscenes-as-semantickitti"), "nothing to calibrate on"),
        (("--predictions", "."), "No such option"),
    ],
)
def test_bad_input_writes_nothing(ause, street_folder, tmp_path, options, cause):
    code, said = ause("calibrate", street_folder, "--out", tmp_path / "m.safetensors", *options)
    assert (code, cause in said) == (2, True), said
    assert not list(tmp_path.iterdir())
