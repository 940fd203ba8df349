import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from ause_ros import AuseMeter, InputError, Segmenter
from ause_ros.core.model_file import Promise, read_promise
from ause_ros.segmentation import devices
from ause_ros.segmentation.model import STARTER, Model
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.settings import SegmenterSettings
from benchmarks.timing import COMMON
from tests.scenes import cloud_of, points_of

VALUES = ("confidence", "predictive", "model", "data")
FLOAT32 = SegmenterSettings(device="cpu", precision="float32")


def values(result):
    return np.stack([getattr(result, name) for name in VALUES])


def scores(classes, scans, results, measure="predictive"):
    meter = AuseMeter(20)
    for scan, result in zip(scans, results, strict=True):
        meter.update(
            classes.indices(scan.labels.field("label")),
            classes.indices(result.label),
            getattr(result, measure),
        )
    common, computed = [classes.index(name) for name in COMMON], meter.compute()
    return computed.iou[common], computed.ause[common], computed.chance[common]


@pytest.fixture(scope="module")
def points(street):
    return points_of(street[0])


def test_the_starter_meets_its_floor_on_sequence_08(segmenter, scans08, results08):
    iou, ause, chance = scores(segmenter.classes, scans08, results08)
    assert iou.mean() >= 0.45
    assert ause.mean() < chance.mean() / 2
    assert STARTER.stat().st_size < 8e6


def test_the_tuned_path_gives_the_definition_on_real_scans(segmenter, scans08, results08):
    scans, tuned = scans08[::4], results08[::4]
    plain = [Segmenter(segmenter.model, FLOAT32, plain=True)(points_of(scan)) for scan in scans]
    assert (
        np.abs(values(Segmenter(segmenter.model, FLOAT32)(points_of(scans[0]))) - values(plain[0])).max()
        < 1e-4
    )
    assert np.concatenate([a.label == b.label for a, b in zip(tuned, plain, strict=True)]).mean() >= 0.995
    for measure in VALUES[1:]:
        ours, theirs = (scores(segmenter.classes, scans, results, measure)[1] for results in (tuned, plain))
        assert ours == pytest.approx(theirs, abs=0.003)


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("salsanext", {"width": 4}),
        ("salsanext", {"width": 4, "sigma": False}),
        ("rangeunet", {"width": 4, "dropout_throughout": True}),
    ],
)
def test_other_networks_take_the_tuned_path_too(segmenter, points, architecture, options):
    torch.manual_seed(0)
    model = replace(
        segmenter.model, architecture=architecture, options=options, projection=Projection(20, 128)
    )
    model.temperature = 0.05
    tuned, plain = (Segmenter(model, FLOAT32, plain=plain)(points[::40]) for plain in (False, True))
    assert np.abs(values(tuned) - values(plain)).max() < 1e-4
    assert plain.model[plain.confidence > 0].max() > 0


@pytest.mark.parametrize("plain", [False, True])
def test_no_dropout_gives_no_model_uncertainty(segmenter, points, plain):
    model = copy.copy(segmenter.model)
    model.dropout = 0.0
    result = Segmenter(model, FLOAT32, plain=plain)(points[::10])
    assert not result.model[result.confidence > 0].any()


@pytest.mark.parametrize(
    ("layer", "factor"), [("logits", 1e4), ("sigma", 100), ("logits", 1e38), ("sigma", 1e38)]
)
def test_huge_logits_or_sigma_give_no_nan(segmenter, points, layer, factor):
    model = copy.deepcopy(segmenter.model)
    getattr(model.network.head, layer).weight.data *= factor
    tuned, plain = (values(Segmenter(model, FLOAT32, plain=plain)(points[::20])) for plain in (False, True))
    assert ((tuned >= 0) & (tuned <= 1) & (plain >= 0) & (plain <= 1)).all()
    assert factor > 1e30 or np.quantile(np.abs(tuned - plain), 0.99) < 1e-3


def test_nothing_changes_between_scans(segmenter, points):
    plain = Segmenter(segmenter.model, replace(FLOAT32, mc_samples=2), plain=True)
    before = copy.deepcopy(plain.backend.network.state_dict())
    plain(points[::10])
    assert all(torch.equal(x, before[key]) for key, x in plain.backend.network.state_dict().items())
    first = segmenter(points)
    segmenter(points[::3] * 0.7, mc_samples=3)
    assert np.array_equal(values(segmenter(points)), values(first))
    assert not np.array_equal(Segmenter.load(seed=1, device="cpu")(points).model, first.model)


def test_the_order_of_points_never_matters(segmenter, points):
    order = np.random.default_rng(0).permutation(len(points))
    straight, shuffled = segmenter(points), segmenter(points[order])
    assert np.array_equal(straight.label[order], shuffled.label)
    assert np.array_equal(values(straight)[:, order], values(shuffled))


def test_points_without_a_return_and_unseen_points(segmenter, points):
    nearest = points[np.linalg.norm(points[:, :3], axis=1).argmin()]
    result = segmenter(
        np.vstack([points, nearest, [np.nan] * 4, [0] * 4, [np.inf] * 4, nearest * (3, 3, 3, 1)])
    )
    assert result.label[-4:].tolist() == [0, 0, 0, result.label[-5]]
    assert values(result)[:, -4:].T.tolist() == [[0, 1, 1, 1]] * 4
    assert segmenter(np.zeros((0, 4))).label.shape == (0,)


def test_points_of_another_shape_are_named(segmenter):
    with pytest.raises(InputError, match=r"\(N, 4\)"):
        segmenter(np.ones((5, 3)))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu(monkeypatch, tmp_path, caplog):
    with pytest.raises(InputError, match="finds 0 GPUs"):
        Segmenter.load(device="cuda")
    monkeypatch.setattr(devices, "GPU_NODES", (tmp_path,))
    assert " on cpu, " in str(Segmenter.load())
    assert "has a GPU that torch" in caplog.text


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_gives_what_a_cpu_does(segmenter, points):
    gpu, cpu = Segmenter.load()(points), Segmenter(segmenter.model, FLOAT32)(points)
    assert (gpu.label == cpu.label).mean() > 0.995
    assert np.abs(values(gpu) - values(cpu)).mean() < 1e-3


def test_a_model_file_is_whole_or_refused(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(STARTER.read_bytes()[:100_000])
    for name, cause in (("none", "no model file"), ("cut.safetensors", "not a whole ause_ros model file")):
        with pytest.raises(InputError, match=cause):
            Model.load(tmp_path / name)


def test_a_temperature_divides_logits_and_sigma_at_run_time(segmenter, points):
    few, hot = points[::20], segmenter.model.calibrated(2.0, None)
    tuned, plain = (Segmenter(hot, FLOAT32, plain=plain)(few) for plain in (False, True))
    assert np.abs(values(tuned) - values(plain)).max() < 1e-4
    cold, same = Segmenter(segmenter.model, FLOAT32).at_temperatures(few, [0.5, 2.0], slice(1, None, 7))
    assert np.abs(values(same) - values(tuned)[:, 1::7]).max() < 1e-4
    assert cold.confidence.mean() > same.confidence.mean() + 0.05


def test_a_promise_is_saved_and_decides_what_is_trusted(segmenter, points, tmp_path):
    promise, file = Promise(0.95, {"road": 0.2, "building": 1.0}), tmp_path / "calibrated.safetensors"
    segmenter.model.calibrated(1.5, promise).save(file)
    assert (Model.load(file).temperature, read_promise(file)) == (1.5, promise)
    result = Segmenter.load(file, device="cpu")(points)
    road, building = result.label == 40, (result.label == 50) & (result.confidence > 0)
    assert np.array_equal(result.trusted, (road & (result.predictive <= np.float32(0.2))) | building)
    assert 0 < result.trusted[road].mean() < 1
    assert result.on(cloud_of(points)).field("trusted").dtype == np.uint8
    assert segmenter(points).trusted is None
