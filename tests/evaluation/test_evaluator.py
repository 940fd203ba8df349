from dataclasses import replace

import numpy as np
import pytest

from ause_ros import InputError, confidence_roc
from ause_ros.core.transforms import TransformTree
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings, matrix_of_pose
from ause_ros.report.document import document
from tests.scenes import cloud_of, noisy_pair, predictions_of

PREDICTIONS, LABELS = noisy_pair(0)
XYZ, TRUTH = np.column_stack(LABELS.xyz()), LABELS.field("label")


def summary(predictions=PREDICTIONS, labels=LABELS, **settings):
    evaluator = Evaluator(EvaluationSettings(min_points=1).updated(settings))
    evaluator("scan", predictions, labels)
    return evaluator.result.summary()


def test_every_figure_of_a_small_scan_by_hand():
    xyz = [[x, 1, 0] for x in (1, 2, 3, 15, 50, 60)]
    predictions = predictions_of(xyz, [10, 10, 40, 10, 10, 10], [0.125, 0.375, 0.125, 0.375, 1, 0])
    found = summary(predictions, cloud_of(xyz, label=[10, 10, 10, 40, 10, 0]))
    car, overall = found.classes["car"], found.overall
    # For car, in order: a tie of right and wrong, another, then the unseen point, which is right.
    assert car.ause["predictive"] == pytest.approx((0.5 + 0.5 + 0.5 + 0.25 + 0) / 5)
    assert (car.iou, car.support, car.paper_scale["data"]) == pytest.approx((0.6, 5, 3.5))
    assert (overall.classes, overall.never_correct, overall.iou) == (1, ["road"], 0.3)
    assert overall.paper_scale["predictive"] == pytest.approx(3.5 / 2)
    assert (overall.coverage, overall.ece) == pytest.approx((0.8, (0.375 + 0.125) / 2))
    assert (overall.accurate_given_certain, overall.uncertain_given_inaccurate, overall.pavpu) == (
        0.5,
        0.5,
        0.4,
    )
    assert (car.curves.predictive.mean[0], car.curves.predictive.deviation[0]) == pytest.approx(
        (0.4, 0.32), abs=0.003
    )
    assert (car.curves.oracle[0], car.curves.oracle[-1], car.curves.data.iou[-1]) == (0.6, 1, 0.5)
    assert [band.classes["car"].support for band in found.range_bands] == [3, 1, 0, 1]
    assert (found.confusion[0][1], found.confusion[0][9], found.confusion[8][1]) == (3, 1, 1)
    assert found.worst_first() == ["road", "car"]


def test_the_label_roc_is_the_range_map_roc():
    wrong = PREDICTIONS.field("label") != TRUTH
    expected = confidence_roc(
        PREDICTIONS.field("confidence"), 1.0 + wrong, np.ones(len(wrong)), adjust_scale=False
    )
    found = summary().overall.roc["predictive"]
    assert found.error_rate == pytest.approx(expected.error_rate, abs=1e-3)
    assert found.optimal_auc == pytest.approx(expected.optimal_auc)


def test_a_region_is_the_same_as_leaving_the_rest_unlabelled():
    inside = (np.linalg.norm(XYZ, axis=1) <= 25) & (XYZ[:, 2] >= 0)
    assert summary(roi={"range": [0, 25], "box": [-99, -99, 0, 99, 99, 99]}) == summary(
        labels=cloud_of(XYZ, label=TRUTH * inside)
    )


def test_reordered_filtered_and_rounded_labels_are_matched_by_position():
    kept = np.random.default_rng(0).permutation(2000)[:700]
    expected = summary(labels=cloud_of(XYZ, label=TRUTH * np.isin(np.arange(2000), kept)))
    assert summary(labels=cloud_of(XYZ[kept].round(3), label=TRUTH[kept])) == expected
    assert summary(labels=cloud_of(XYZ[::-1], label=TRUTH[::-1])) == summary()


def test_labels_elsewhere_need_a_transform_or_pairing_by_index():
    turned = cloud_of(np.column_stack([XYZ[:, 1], 2 - XYZ[:, 0], XYZ[:, 2]]), frame="base", label=TRUTH)
    assert summary(labels=turned, pairing={"transform": [2, 0, 0, 0, 0, 90]}) == summary()
    assert summary(labels=turned, pairing={"by": "index"}) == summary()


@pytest.mark.parametrize(
    ("labels", "settings", "cause"),
    [
        (replace(LABELS, frame="map"), {}, "frame 'map'"),
        (cloud_of(XYZ + 0.1, label=TRUTH), {}, "do not overlap"),
        (cloud_of(XYZ, label=TRUTH // 10), {}, "in the labels, .* training indices"),
        (cloud_of(XYZ, label=TRUTH // 10 + 24), {}, "fit label_classes .*nuscenes-as-semantickitti"),
        (cloud_of(XYZ, tag=TRUTH), {}, "no field 'label', only x, y, z, tag: set fields.truth"),
        (cloud_of(XYZ[:9], label=TRUTH[:9]), {"pairing.by": "index"}, "9 labels cannot pair by index"),
        (LABELS, {"fields.confidence": "x"}, "not a probability"),
    ],
)
def test_what_cannot_be_paired_is_named_and_not_scored(labels, settings, cause):
    evaluator = Evaluator(EvaluationSettings().updated(settings))
    with pytest.raises(InputError, match=cause):
        evaluator("scan", PREDICTIONS, labels)
    assert not any(counts.any() for counts in evaluator.result.tally.packed().values())


def test_a_nan_uncertainty_is_the_most_uncertain_and_is_reported():
    xyz = [[1, 1, 1], [2, 2, 2]]
    found = summary(predictions_of(xyz, [40, 10], [np.nan, 0.9]), cloud_of(xyz, label=[10, 10]))
    assert found.classes["car"].ause["predictive"] == pytest.approx(0, abs=1e-12)
    assert found.overall.nan_uncertainties["predictive"] == 1


def test_an_inverted_confidence_at_another_scale():
    other = cloud_of(XYZ, kind=PREDICTIONS.field("label"), score=100 * PREDICTIONS.field("confidence"))
    fields = {
        "label": "kind",
        "confidence": "score",
        "confidence_scale": 100,
        "predictive": "1 - score",
        "model": "",
        "data": "",
    }
    found, expected = summary(other, fields=fields).overall, summary().overall
    assert found.ause == pytest.approx({"predictive": expected.ause["predictive"]}, abs=1e-5)
    assert found.ece == pytest.approx(expected.ece, abs=1e-5)


def evaluated(scans, predictions):
    evaluator = Evaluator(EvaluationSettings().updated({"findings.kept": 7}))
    for scan in scans:
        evaluator(scan.name, predictions[scan.name], scan.labels)
    return evaluator.result


def test_saved_results_merge_into_exactly_the_whole(street, tmp_path):
    def guessed(scan):
        xyz = np.column_stack(scan.points.xyz())
        return predictions_of(
            xyz,
            np.where(xyz[:, 0] > 0, 40, 70),
            scan.points.field("intensity") / 2,
            scan.points.stamp,
            "velodyne",
        )

    predictions = {scan.name: guessed(scan) for scan in street}
    evaluated(street[1::2], predictions).save(tmp_path / "result.npz")
    merged, whole = (
        Result.load(tmp_path).merge(evaluated(street[::2], predictions)),
        evaluated(street, predictions),
    )
    assert document(merged) == document(whole)
    assert len(whole.findings) == 7
    for a, b in zip(merged.findings, whole.findings, strict=True):
        assert (a.indices.tobytes(), a.context.tobytes()) == (b.indices.tobytes(), b.context.tobytes())
    with pytest.raises(InputError, match=r"differ in roi\.range"):
        whole.merge(Evaluator(EvaluationSettings().updated({"roi.range": [0, 9]})).result)


def test_labels_in_a_distant_map_frame_are_placed_by_tf():
    tree, pose = TransformTree(), matrix_of_pose((40_000, -9000, 30, 0, 0, 70))
    tree.add("map", "lidar", pose, stamp=0)
    evaluator = Evaluator(EvaluationSettings(min_points=1))
    evaluator(
        "scan", PREDICTIONS, cloud_of(XYZ @ pose[:3, :3].T + pose[:3, 3], frame="map", label=TRUTH), tree
    )
    assert evaluator.result.summary() == summary()


def test_classes_that_the_labels_do_not_tell_apart_are_scored_as_one():
    xyz = [[x, 1, 0] for x in range(4)]
    pole_fence_car_road = predictions_of(xyz, [80, 51, 10, 40], 0.5)
    found = summary(
        pole_fence_car_road, cloud_of(xyz, label=[28, 28, 28, 24]), label_classes="nuscenes-as-semantickitti"
    )
    manmade = found.classes["manmade"]
    assert (manmade.precision, manmade.recall, found.classes["road"].iou) == (1, 2 / 3, 1)
    assert "pole" not in found.classes


@pytest.mark.parametrize(
    ("kept", "predictive", "measures"),
    [
        (["label"], "", 1),
        (["label", "confidence"], "1-confidence", 1),
        (list(PREDICTIONS.fields), "predictive_uncertainty", 3),
    ],
)
def test_the_fields_adapt_to_what_the_predictions_have(kept, predictive, measures):
    cloud = PREDICTIONS.with_fields(**{name: PREDICTIONS.field(name) for name in kept})
    fields = EvaluationSettings().fields.adapted_to(cloud)
    found = summary(cloud, fields=fields.values())
    assert (fields.predictive, len(found.measures), found.overall.iou) == (
        predictive,
        measures,
        summary().overall.iou,
    )
    expected = pytest.approx(summary().overall.ause["predictive"], abs=1e-5) if predictive else None
    assert (found.has_uncertainty, found.overall.ause["predictive"]) == (bool(predictive), expected)
    assert replace(fields, model="mine").adapted_to(cloud).model == "mine"
