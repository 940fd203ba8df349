import numpy as np
import pytest

from ause_ros.findings.unknown import unknown_objects
from ause_ros.metrics.points import ScoredPoints
from tests.scenes import wall

XYZ, COLUMN, ROW = wall(columns=400, rows=60)  # 20 m by 3 m
BIN = (COLUMN // 20 == 5) & (ROW < 20)  # 1 m square


def found(uncertain, scale=1.0, unseen=False):
    model = np.where(unseen, 1, scale * np.where(uncertain, 0.1, 0.002)).astype(np.float32)
    confidence = np.where(unseen, 0, np.full(len(XYZ), 0.9)).astype(np.float32)
    classes = (1 + BIN).astype(np.uint8), np.zeros(len(XYZ), np.uint8)
    points = ScoredPoints(XYZ.T.astype(np.float32, order="C"), *classes, {"model": model}, confidence)
    return unknown_objects(points, ["building", "car"])


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_a_body_of_uncertain_points_is_found_at_any_scale(scale):
    (only,) = found(BIN, scale)
    assert sorted(only.indices) == np.flatnonzero(BIN).tolist()
    assert only.center == pytest.approx([10, 5.475, 0.475])
    assert only.uncertainty == pytest.approx(0.1 * scale)
    assert only.caption == "unknown object, predicted car, 400 points"


def test_borders_unseen_points_and_even_uncertainty_are_no_objects():
    assert found(COLUMN == 200) == found(ROW < 4) == found(ROW >= 0) == []
    assert found(ROW < 0, unseen=BIN) == found(BIN, unseen=True) == []
