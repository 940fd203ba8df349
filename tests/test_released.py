"""Everything that commit 3f78cdb stored (format 1) still opens, and gives the results stored with it.

These tests use only commands and documented Python names. The stored results are from float32.
"""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from ause_ros import AuseMeter, Segmenter

COMMIT = "3f78cdb"
SCANS = ("000000", "000009")
EXACT = ("--device", "cpu", "--precision", "float32")
FIELDS = {
    "confidence": "confidence",
    "predictive": "predictive_uncertainty",
    "model": "model_uncertainty",
    "data": "data_uncertainty",
}
SAME_COUNTS = 1e-6  # between figures that come from the same predictions
OTHER_CPU = 2e-3  # where the network runs again, rounding may move a few labels


@pytest.fixture(scope="module")
def released(data):
    return data.parent / "released" / COMMIT


@pytest.fixture
def succeeds(ause):
    def run(*arguments):
        code, printed = ause(*arguments)
        assert code == 0, printed
        return printed

    return run


def writable_copy(folder, target):
    shutil.copytree(folder, target, copy_function=shutil.copyfile)
    for path in [target, *target.rglob("*/")]:
        path.chmod(0o755)
    return target


def points(released, scan):
    return np.fromfile(released / f"scans/velodyne/{scan}.bin", np.float32).reshape(-1, 4)


def labels(folder, scan):
    return np.fromfile(folder / f"sequences/scans/predictions/{scan}.label", np.uint32)


def report(folder):
    return json.loads((folder / "report.json").read_text())


def assert_same_figures(found, stored, tolerance):
    assert found["scans"]["evaluated"] == stored["scans"]["evaluated"]
    rows = [(found["all"], stored["all"])]
    rows += [(found["classes"][name], row) for name, row in stored["classes"].items()]
    for ours, theirs in rows:
        assert (ours["status"], ours["support"]) == (theirs["status"], theirs["support"])
        if theirs["status"] == "ok":
            for key in "iou", "ause", "chance", "ece":
                assert ours[key] == pytest.approx(theirs[key], abs=tolerance), key


def test_the_first_starter_gives_its_stored_predictions(released, first_starter):
    segmenter = Segmenter.load(first_starter, device="cpu", precision="float32")
    for scan in SCANS:
        result = segmenter(points(released, scan))
        stored = np.load(released / f"predictions/sequences/scans/uncertainty/{scan}.npy")
        assert np.mean(result.label == labels(released / "predictions", scan)) > 0.999
        for name, field in FIELDS.items():
            assert np.quantile(np.abs(getattr(result, name) - stored[field]), 0.995) < 1e-3, name


def test_the_first_starter_stays_close_in_the_precision_that_this_cpu_prefers(released, first_starter):
    result = Segmenter.load(first_starter, device="cpu")(points(released, SCANS[0]))
    assert np.mean(result.label == labels(released / "predictions", SCANS[0])) > 0.985


def test_a_trained_model_gives_its_stored_predictions(released, succeeds, tmp_path):
    model = released / "run/model.safetensors"
    succeeds("segment", released / "scans", "--model", model, *EXACT, "--out", tmp_path)
    for scan in SCANS:
        assert np.mean(labels(tmp_path, scan) == labels(released / "run/predictions", scan)) > 0.999


def test_a_finished_checkpoint_resumes_to_the_stored_model(released, succeeds, tmp_path):
    run = writable_copy(released / "run", tmp_path / "run")
    (run / "model.safetensors").unlink()
    succeeds("train", released / "scans", "--recipe", released / "recipe.yaml", "--out", run)
    resumed = Segmenter.load(run / "model.safetensors", device="cpu", precision="float32")
    stored = labels(released / "run/predictions", SCANS[0])
    assert np.mean(resumed(points(released, SCANS[0])).label == stored) > 0.999


def test_an_unfinished_checkpoint_trains_on(released, succeeds, tmp_path):
    state = torch.load(released / "run/checkpoint.pt", weights_only=True)
    torch.save({**state, "step": 5}, tmp_path / "checkpoint.pt")  # one step before its end
    succeeds("train", released / "scans", "--recipe", released / "recipe.yaml", "--out", tmp_path)
    ours, stored = (load_file(run / "model.safetensors") for run in (tmp_path, released / "run"))
    assert 0 < np.abs(ours["head.logits.weight"] - stored["head.logits.weight"]).max() < 0.01


@pytest.mark.parametrize("source", ["scans", "bag"])
def test_scans_and_bag_give_the_stored_report(released, first_starter, succeeds, tmp_path, source):
    succeeds("evaluate", released / source, "--model", first_starter, *EXACT, "--out", tmp_path)
    assert_same_figures(report(tmp_path), report(released / "result"), OTHER_CPU)


def test_stored_predictions_give_the_stored_report(released, succeeds, tmp_path):
    succeeds("evaluate", released / "scans", "--predictions", released / "predictions", "--out", tmp_path)
    found, stored = report(tmp_path), report(released / "result")
    assert_same_figures(found, stored, SAME_COUNTS)
    assert found["confusion"] == stored["confusion"]


def test_the_meter_gives_the_stored_figures(released, first_starter):
    classes = Segmenter.load(first_starter, device="cpu", precision="float32").classes
    meter = AuseMeter(num_classes=20, ignore=0)
    for scan in SCANS:
        truth = np.fromfile(released / f"scans/labels/{scan}.label", np.uint32)
        values = np.load(released / f"predictions/sequences/scans/uncertainty/{scan}.npy")
        predicted = labels(released / "predictions", scan)
        meter.update(classes.indices(truth), classes.indices(predicted), values["predictive_uncertainty"])
    scores, car = meter.compute(), report(released / "result")["classes"]["car"]
    assert (scores.iou[1], scores.ause[1]) == pytest.approx((car["iou"], car["ause"]["predictive"]))


def test_a_stored_result_gives_its_report_and_findings_again(released, succeeds, tmp_path):
    succeeds("merge", released / "result", "--out", tmp_path)
    found, stored = report(tmp_path), report(released / "result")
    assert_same_figures(found, stored, SAME_COUNTS)
    assert found["confusion"] == stored["confusion"]

    def findings(folder):
        keys = "scan", "truth", "predicted", "points", "indices"
        listed = json.loads((folder / "findings.json").read_text())["findings"]
        return [[finding[key] for key in keys] for finding in listed]

    assert findings(tmp_path) == findings(released / "result")


def test_a_stored_result_merges_with_a_new_one(released, first_starter, sequence08, succeeds, tmp_path):
    for folder, name in ("velodyne", "000004.bin"), ("labels", "000004.label"):
        (tmp_path / "more" / folder).mkdir(parents=True)
        shutil.copyfile(sequence08 / folder / name, tmp_path / "more" / folder / name)
    succeeds("evaluate", tmp_path / "more", "--model", first_starter, *EXACT, "--out", tmp_path / "new")
    succeeds("merge", released / "result", tmp_path / "new", "--out", tmp_path / "both")
    old, new, both = (report(folder) for folder in (released / "result", tmp_path / "new", tmp_path / "both"))
    assert both["confusion"] == np.add(old["confusion"], new["confusion"]).tolist()


def test_a_stored_report_is_compared_with_a_new_one(released, succeeds, tmp_path):
    succeeds("evaluate", released / "scans", "--predictions", released / "predictions", "--out", tmp_path)
    gates = ["--gate", "car:iou_change>=-0.000001", "--gate", "car:iou_change<=0.000001"]
    assert succeeds("compare", released / "result", tmp_path, *gates).count("passed") == 2


def test_a_stored_report_serves_as_a_drift_baseline(released, first_starter, succeeds, tmp_path):
    model = "--model", first_starter, *EXACT
    succeeds("survey", released / "scans", *model, "--baseline", released / "result", "--out", tmp_path)
    assert report(tmp_path)["episodes"] == []
