import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ause_ros import AuseMeter, InputError
from ause_ros.metrics.histogram import bin_numbers, bin_values, coarsened
from tests.scenes import exact_ause


def measured(truth, predicted, uncertainty, **options):
    meter = AuseMeter(**{"num_classes": 4, **options})
    meter.update(truth, predicted, uncertainty)
    return meter


def random_points(seed=0, size=20_000):
    rng = np.random.default_rng(seed)
    truth, uncertainty = rng.integers(4, size=size), rng.random(size, np.float32) ** 4
    return (
        truth,
        np.where(rng.random(size) < uncertainty + 0.1, rng.integers(4, size=size), truth),
        uncertainty,
    )


def test_the_worked_example():
    scores = measured([1, 1, 1, 2], [1, 1, 2, 1], [0.1, 0.4, 0.2, 0.3]).compute()
    assert (scores.ause[1], scores.iou[1], scores.support[1]) == pytest.approx((5 / 24, 0.5, 4))
    assert scores.status == ("absent", "ok", "never_correct", "absent")
    assert np.isnan(scores.ause[[0, 2, 3]]).all()
    assert scores.iou[2] == 0


def test_a_constant_is_chance_and_the_oracle_is_zero():
    truth, predicted = np.ones(100_000, int), np.repeat([1, 2], [30_000, 70_000])
    constant, oracle = (measured(truth, predicted, u).compute() for u in (np.zeros(100_000), predicted))
    assert constant.ause[1] == pytest.approx(-0.3 * math.log(0.3), abs=1e-5) == constant.chance[1]
    assert (constant.skill[1], oracle.ause[1], oracle.skill[1]) == pytest.approx((0, 0, 1), abs=1e-9)


def test_ignored_truth_is_dropped_and_an_ignored_prediction_is_a_miss():
    for ignore in 0, 255:
        scores = measured([ignore, 1, 1], [1, 1, ignore], [0, 0, 1], ignore=ignore).compute()
        assert (scores.support[1], scores.iou[1], scores.support[0]) == (2, 0.5, 0)
    assert measured([0, 0], [0, 1], [0, 1], ignore=None).compute().iou[0] == 0.5
    assert measured([1, 1], [1, 2], [0, 1], min_points=3).compute().status[1] == "too_few"


@pytest.mark.parametrize("rescale", [lambda u: u, lambda u: u * 1e-9, lambda u: u * 1e6, np.log])
def test_any_scale_is_within_the_bound_of_exact_sorting(rescale):
    truth, predicted, uncertainty = random_points()
    scores = measured(truth, predicted, rescale(uncertainty)).compute()
    for c in 1, 2, 3:
        own = (truth != 0) & ((truth == c) | (predicted == c))
        error = abs(scores.ause[c] - exact_ause((truth == predicted)[own], uncertainty[own]))
        assert error <= scores.bound[c] < 1e-3


def test_it_is_exact_sorting_on_real_predictions(segmenter, scans08, results08):
    truth = segmenter.classes.indices(np.concatenate([scan.labels.field("label") for scan in scans08]))
    predicted = segmenter.classes.indices(np.concatenate([result.label for result in results08]))
    compared = 0
    for measure in "predictive", "model", "data":
        uncertainty = np.concatenate([getattr(result, measure) for result in results08])
        scores = measured(truth, predicted, uncertainty, num_classes=20).compute()
        for c in np.flatnonzero((scores.support >= 1000) & (scores.iou > 0)):
            own = (truth != 0) & ((truth == c) | (predicted == c))
            assert scores.ause[c] == pytest.approx(
                exact_ause((truth == predicted)[own], uncertainty[own]), abs=2e-4
            )
            compared += 1
    assert compared >= 30


def test_neither_order_nor_splitting_nor_merging_matters():
    points = random_points()
    whole, first, second = measured(*points), AuseMeter(4), AuseMeter(4)
    size = first.counts.nbytes
    for number, part in enumerate(np.array_split(np.random.default_rng(1).permutation(20_000), 37)):
        (first if number % 3 else second).update(*(column[part] for column in points))
    assert np.array_equal(first.merge(second).counts, whole.counts)
    assert first.counts.nbytes == size


def test_counts_far_past_32_bits():
    meter = measured(*random_points())
    before = meter.compute().ause
    meter.counts *= 10**8
    assert meter.compute().ause[1:] == pytest.approx(before[1:], abs=1e-3)


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=2))
def test_bins_keep_the_order_and_nan_is_last(values):
    bins = bin_numbers(np.array([*sorted(values), np.nan, -np.nan], np.float32)).astype(int)
    assert (np.diff(bins) >= 0).all()


def test_a_bins_value_is_that_of_its_points():
    values = np.float32([-3.3, 1e-7, 0.42, 77])
    assert bin_values(2**15)[bin_numbers(values)] == pytest.approx(values, rel=2**-9)
    counts = coarsened(measured([1], [1], [0.42]).counts)
    assert bin_values(counts.shape[1])[counts[2, :, 0].argmax()] == pytest.approx(0.42, rel=2**-7)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (([1], [1, 2], [0]), "one shape"),
        (([40], [1], [0]), "truth holds 40"),
        (([1], [-1], [0]), "predicted holds -1"),
        (([1.5], [1], [0]), "whole"),
    ],
)
def test_bad_input_is_named(points, cause):
    with pytest.raises(InputError, match=cause):
        measured(*points)
