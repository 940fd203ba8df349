"""Stretches, and what is taken over them: intervals, changes, thresholds, the timeline, the promise."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ause_ros.metrics.ause import AuseMeter
from ause_ros.metrics.intervals import Replicates, change
from ause_ros.metrics.points import ScanInfo, ScoredPoints
from ause_ros.metrics.promise import broken_promises, check_promise, count_trusted
from ause_ros.metrics.stretches import MAX_STRETCHES, StretchCounts
from ause_ros.metrics.thresholds import PrecisionCurve, precision_thresholds
from ause_ros.metrics.timeline import MAX_ROWS, ScanMeans, Timeline
from benchmarks.intervals import NAMES, Drive, coverage, true_figures

SECOND = 2**30


def points_of(truth, predicted, uncertainty, confidence=None, trusted=None):
    return ScoredPoints(
        np.zeros((3, len(truth)), np.float32),
        np.array(predicted, np.uint8),
        np.array(truth, np.uint8),
        {"predictive": np.array(uncertainty, np.float32)},
        None if confidence is None else np.array(confidence, np.float32),
        None if trusted is None else np.array(trusted, bool),
    )


def counts_of(scans, source=""):
    counts = StretchCounts(3, ("predictive",))
    for number, points in enumerate(scans):
        counts.add(ScanInfo(str(number), source, number, (number + 1) * SECOND), points)
    return counts


def replicates_of(scans, source=""):
    meter = AuseMeter(3, None)
    for points in scans:
        meter.update(points.truth - 1, points.predicted - 1, points.uncertainty["predictive"])
    return Replicates.of(counts_of(scans, source), NAMES, {"predictive": meter.compute()})


def road(right, wrong):
    """A scan of road alone. The wrong points are the uncertain ones."""
    return points_of([1] * (right + wrong), [1] * right + [2] * wrong, [0.1] * right + [0.9] * wrong)


@pytest.mark.parametrize("make", [lambda: StretchCounts(3, ("predictive",)), Timeline])
@given(
    places=st.lists(st.tuples(st.integers(0, 20), st.integers(0, 2**40)), max_size=40), seed=st.integers(0, 9)
)
def test_order_parts_and_saving_change_nothing(make, places, seed):
    rng = np.random.default_rng(seed)
    scans = [
        (ScanInfo(f"{source}/{stamp}", str(source), 0, stamp), points)
        for (source, stamp), points in zip(places, Drive(40, 1, 20).simulate(seed), strict=False)
    ]
    whole, parts, joined = make(), [make(), make()], make()
    for scan in scans:
        whole.add(*scan)
    for at in rng.permutation(len(scans)):
        parts[rng.integers(2)].add(*scans[at])
    plain, arrays = parts[0].state()
    joined.restore(json.loads(json.dumps(plain)), arrays)
    joined.merge(pickle.loads(pickle.dumps(parts[1])))
    np.testing.assert_equal(joined.state(), whole.state())


def test_a_long_drive_has_a_fixed_number_of_stretches_and_rows():
    counts, timeline, points = StretchCounts(3, ("predictive",)), Timeline(), road(3, 1)
    for number in range(1500):
        for kept in counts, timeline:
            kept.add(ScanInfo(str(number), number=number), points)  # as a simulator's, with no stamps
    assert MAX_STRETCHES / 2 < len(list(counts)) <= MAX_STRETCHES
    assert counts.of_class(1, "predictive")[1].sum(axis=(0, 1)).tolist() == [4500, 0, 1500]
    assert MAX_ROWS / 2 < len(timeline.rows()) <= MAX_ROWS
    assert sum(row.scans for row in timeline.rows()) == 1500
    second = timeline.rows()[1]  # rows have grown to 2^28 ns
    assert (second.scan, second.time, second.scans, second.accuracy) == ("3", 0.3, 3, 0.75)


def test_equal_stretches_give_the_t_interval_of_their_mean():
    right = np.array([80, 60, 75, 62, 85, 58, 78, 66])  # neighbours are unlike, so nothing is added for them
    low, high = replicates_of([road(n, 100 - n) for n in right]).interval(["road"], [], []).iou
    mean, reach = right.mean() / 100, stats.t.ppf(0.975, 7) * stats.sem(right / 100)
    logits = np.log(np.array([low, mean, high]) / (1 - np.array([low, mean, high])))
    assert np.diff(logits) == pytest.approx(reach / (mean * (1 - mean)))


def test_too_few_stretches_give_no_interval():
    assert replicates_of([road(8, 2)] * 3).interval(["road"], [], []).iou is None
    one_pole = replicates_of([road(8, 2)] * 7 + [points_of([3, 3], [3, 1], [0.1, 0.2])])
    assert one_pole.interval(["pole"], [], []).iou is None
    assert one_pole.interval(["road", "pole"], [], []).iou is not None


def test_intervals_hold_the_true_figures_of_simulated_drives():
    runs = [Drive(48, 1).replicates(seed) for seed in range(60)]
    shares = coverage(runs, true_figures(5000))
    assert ((shares > 0.9) & (shares < 0.99)).all(), shares


def test_pairing_finds_a_small_change_that_the_streets_would_hide():
    right = np.random.default_rng(0).integers(500, 900, 12)
    before = replicates_of([road(n, 1000 - n) for n in right], "a")
    after = replicates_of([road(n + 10 + n % 3, 990 - n - n % 3) for n in right], "b")
    elsewhere = replicates_of([road(n + 11, 990 - n) for n in right])
    after = Replicates.from_plain(json.loads(json.dumps(after.plain(), allow_nan=False)))
    paired, unpaired = (change(before, run, ["road"], "iou") for run in (after, elsewhere))
    assert paired.paired
    assert paired.beyond_noise
    assert 0.009 < paired.low < paired.high < 0.013
    assert not unpaired.paired
    assert not unpaired.beyond_noise
    assert not change(before, before, ["road"], "skill").beyond_noise


@pytest.mark.parametrize("shift", [0, -1, 100])
def test_thresholds_by_hand(shift):
    # Predicted as road: 50 of 50 right at 0, 45 of 50 at 4, and 5 of 10 at 8. And 25 are missed.
    truth = [1] * 50 + [1] * 45 + [2] * 5 + [1] * 5 + [2] * 5 + [1] * 25
    uncertainty = np.array([0] * 50 + [4] * 50 + [8] * 10 + [0] * 25) + shift
    found = precision_thresholds(counts_of([points_of(truth, [1] * 110 + [3] * 25, uncertainty)] * 16), 1)
    assert {k: (t.precision, t.recall) for k, t in found.items()} == {
        "0.9": (100 / 110, 100 / 125),
        "0.95": (0.95, 95 / 125),
        "0.99": (1, 50 / 125),
    }
    assert 4 <= found["0.95"].threshold - shift < 8
    assert 0 <= found["0.95"].safe_threshold - shift < 4
    assert found["0.95"].safe_recall == 50 / 125


def test_no_threshold_where_none_reaches_the_precision():
    counts = counts_of([points_of([1, 2, 1], [1, 1, 1], [0.1, 0.1, np.nan])])
    assert (
        set(precision_thresholds(counts, 1).values())
        == set(precision_thresholds(counts, 3).values())
        == {None}
    )


def test_the_bound_is_over_stretches_and_not_over_points():
    def bound(right, kept=10_000):
        right = np.array(right)[:, None]
        return PrecisionCurve.of(np.array([6000]), right, kept - right).lower_bound()[0]

    assert bound([9700] * 12) > 0.95
    assert bound([10_000] * 11 + [6400]) < 0.9  # the same precision, with one bad street
    assert bound([10_000] * 2) == 0
    # With 20 points a stretch and no error, it is Clopper and Pearson's, with Student's t in place of z.
    points = 2000 * (stats.norm.ppf(0.95) / stats.t.ppf(0.95, 99)) ** 2
    assert bound([20] * 100, 20) == pytest.approx(0.05 ** (1 / points))


def test_means_leave_out_unseen_points():
    means = ScanMeans.of(points_of([1, 1, 1, 0], [1, 2, 1, 1], [0.2, 0.4, 1, np.nan], [0.9, 0.5, 0, 0.7]))
    assert means.uncertainty["predictive"] == pytest.approx(0.3)
    assert (means.estimated_accuracy, means.unseen, means.accuracy) == pytest.approx((0.7, 0.25, 2 / 3))
    assert ScanMeans.of(points_of([0], [1], [0.2])).estimated_accuracy is None


def test_a_broken_promise_is_named():
    truth = [1] * 94 + [3] * 6 + [2] * 71 + [1] * 29 + [1] * 50 + [0] * 50 + [1] * 9
    predicted = [1] * 100 + [2] * 200 + [3] * 9
    counts = np.zeros((4, 3), np.int64)
    assert check_promise(counts, NAMES, 0.95) == {}
    count_trusted(counts, points_of(truth, predicted, [0] * 309, trusted=[1] * 200 + [0] * 50 + [1] * 59))
    checks = check_promise(counts, NAMES, 0.95)
    assert (checks["car"].points, checks["car"].share, checks["all"].precision) == (100, 2 / 3, 165 / 209)
    assert broken_promises(checks) == ["car: promised 95%, getting 71%"]
    assert broken_promises(check_promise(counts, NAMES, None)) == []
