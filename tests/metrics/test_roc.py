import math

import numpy as np
import pytest

from ause_ros import InputError, confidence_roc

TRUTH = np.full((4, 5), 10.0)
ESTIMATE = np.where(np.arange(20).reshape(4, 5) < 15, 10.2, 11.0)  # the last quarter is wrong


def test_a_perfect_confidence_by_hand():
    roc = confidence_roc(-np.arange(20).reshape(4, 5), ESTIMATE, TRUTH, adjust_scale=False)
    errors = [0] * 16 + [1 / 16, 2 / 17, 3 / 18, 4 / 19, 5 / 20]
    assert roc.density == pytest.approx(np.arange(21) / 20)
    assert roc.error_rate == pytest.approx(errors)
    assert (roc.auc, roc.optimal_auc) == pytest.approx(
        ((sum(errors) - 0.125) / 20, 0.25 + 0.75 * math.log(0.75))
    )


def test_ties_are_averaged():
    assert confidence_roc(np.ones((4, 5)), ESTIMATE, TRUTH, adjust_scale=False).error_rate[
        1:
    ] == pytest.approx(0.25)


def test_the_scale_is_fitted_inside_the_roi_and_no_input_changes():
    estimate, roi = np.array([2.0, 4, 6, 900, np.nan, 0, 5]), np.array([1, 1, 1, 0, 1, 1, 1])
    truth, before = np.array([1.0, 2, 3, 4, 5, 6, -1]), estimate.copy()
    assert confidence_roc(np.ones(7), estimate, truth, roi=roi).auc == 0
    assert confidence_roc(np.ones(7), estimate, truth, roi=roi, adjust_scale=False).optimal_auc == 1
    assert np.array_equal(estimate, before, equal_nan=True)


def test_the_threshold_itself_is_wrong():
    assert confidence_roc([1, 1], [5, 4.1], [4, 5], 0.25, adjust_scale=False).error_rate[-1] == 0.5


def test_bad_input_is_named():
    with pytest.raises(InputError, match="one shape"):
        confidence_roc([1], [1, 2], [1, 2])
    with pytest.raises(InputError, match="no pixel"):
        confidence_roc([1], [1], [1], roi=[0])
