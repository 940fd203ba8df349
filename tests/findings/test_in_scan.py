import numpy as np
import pytest

from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.settings import EvaluationSettings
from tests.scenes import cloud_of, predictions_of, wall

XYZ, COLUMN, ROW = wall(200, 40)
CAR, BICYCLIST, FENCE, VEGETATION, POLE = 10, 31, 51, 70, 80


def found(predicted, truth=VEGETATION, uncertainty=0.05, xyz=XYZ, **settings):
    evaluator = Evaluator(EvaluationSettings().updated({"findings": settings}))
    evaluator(
        "7",
        predictions_of(xyz, predicted, uncertainty),
        cloud_of(xyz, label=np.broadcast_to(truth, len(xyz))),
    )
    return evaluator.result


def patch(first, columns, rows=10):
    return (first <= COLUMN) & (first + columns > COLUMN) & (ROW >= 10) & (10 + rows > ROW)


def test_a_patch_is_one_finding():
    (finding,) = found(np.where(patch(20, 21), FENCE, VEGETATION)).findings
    assert finding.caption == "labelled vegetation, predicted fence, 210 points"
    assert finding.center == pytest.approx([10, 1.5, 0.725])
    assert finding.indices.tolist() == np.flatnonzero(patch(20, 21)).tolist()
    assert finding.context["found"].sum() == 210


@pytest.mark.parametrize(
    ("wrong", "uncertainty"),
    [
        (patch(20, 21), 0.3),
        (patch(20, 2, 2), 0.05),
        (COLUMN == 0, 0.05),
        (COLUMN == 10, 0.05),
        (ROW == 39, 0.05),
        (patch(20, 30, 25) & ~patch(21, 28, 24), 0.05),
    ],
    ids=["unsure", "speck", "left rim", "rim on a cell border", "top rim", "outline"],
)
def test_what_is_no_finding(wrong, uncertainty):
    assert found(np.where(wrong, FENCE, VEGETATION), uncertainty=uncertainty).findings == []


def test_a_thin_object_that_is_wrong_all_over_is_a_finding():
    (finding,) = found(
        np.where(COLUMN == 50, FENCE, VEGETATION), np.where(COLUMN == 50, POLE, VEGETATION)
    ).findings
    assert finding.caption == "labelled pole, predicted fence, 40 points"


def test_pairs_take_turns():
    predicted = np.select(
        [patch(0, 30), patch(60, 20), patch(120, 25), patch(180, 4)], [FENCE] * 3 + [BICYCLIST], VEGETATION
    )
    result = found(predicted, kept=3)
    assert [(f.predicted, len(f.indices)) for f in result.findings] == [
        ("fence", 300),
        ("bicyclist", 40),
        ("fence", 250),
    ]
    assert result.pairs == {("vegetation", "fence"): (3, 750), ("vegetation", "bicyclist"): (1, 40)}


def test_of_two_alike_the_surer_comes_first():
    result = found(
        np.where(patch(0, 20) | patch(99, 20), CAR, VEGETATION), uncertainty=np.where(COLUMN > 50, 0.01, 0.1)
    )
    assert [finding.uncertainty for finding in result.findings] == pytest.approx([0.01, 0.1])


def test_points_that_are_no_place_stay_out_of_the_box():
    xyz = np.where((COLUMN == 25)[:, None], np.nan, np.where((COLUMN == 26)[:, None], 0, XYZ))
    (finding,) = found(np.where(patch(20, 21), FENCE, VEGETATION), xyz=xyz).findings
    assert (len(finding.indices), finding.low[0]) == (190, 10)
