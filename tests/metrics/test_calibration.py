"""Temperature and thresholds, on simulated predictions whose answer is known."""

import numpy as np
import pytest
from scipy.special import expit

from ause_ros.metrics.calibration import TEMPERATURES, Sample, choose_points, fit_temperature, fit_threshold


def drive(seed, stretches=12, points=2000, temperature=2.0, spread=0.0):
    """Class 1 is always predicted, with logits that are `temperature` times too large."""
    rng, stretch = np.random.default_rng(seed), np.arange(stretches).repeat(points)
    logits = temperature * rng.uniform(0, 6, len(stretch))
    right = rng.random(len(stretch)) < expit(logits / temperature + rng.normal(0, spread, stretches)[stretch])
    scaled = (logits / TEMPERATURES[:, None]).astype(np.float32)
    ones = np.ones(scaled.shape, np.uint8)
    return Sample(np.ones(len(stretch)), 2 - right, ones, expit(scaled), expit(-scaled)), stretch


def trust(target=0.95, index=1, **how):
    sample, stretch = drive(0, **how)
    return fit_threshold(sample.at(2), stretch, index, target, scans=10 * (stretch.max() + 1))


@pytest.mark.parametrize("temperature", [0.7, 1.2, 2.5])
def test_the_temperature_is_recovered(temperature):
    sample, _ = drive(0, temperature=temperature)
    found = fit_temperature(sample)
    assert found == pytest.approx(temperature, rel=0.06)
    assert sample.at(found).ece() < 0.01 < sample.at(1).ece()


def test_the_promise_holds_on_other_streets_where_a_plain_threshold_fails_half_the_time():
    unseen = drive(999, stretches=3000, points=30, spread=0.8)[0].at(2)
    kept, plain = [], []
    for seed in range(40):
        sample, stretch = drive(seed, points=500, spread=0.8)
        found = sample.at(2)
        threshold = fit_threshold(found, stretch, 1, 0.95, 120).threshold
        if threshold is not None:
            kept.append(unseen.right[unseen.uncertainty <= threshold].mean())
        order = found.uncertainty.argsort()
        reached = found.right[order].cumsum() >= 0.95 * np.arange(1, len(order) + 1)
        plain.append(unseen.right[unseen.uncertainty <= found.uncertainty[order][reached][-1]].mean())
    assert len(kept) > 35
    assert np.mean(np.array(kept) >= 0.95) >= 0.85
    assert np.mean(np.array(plain) >= 0.95) < 0.65
    assert np.mean(kept) < 0.975


def test_a_class_that_is_not_trusted_says_why():
    assert "never predicted" in trust(index=2).reason
    assert "better model" in trust(spread=6).reason
    few = trust(stretches=2)
    assert few.threshold is None
    assert f"too few places: it needs about {few.more_scans} more scans" in few.reason
    assert trust(stretches=2 + few.more_scans // 10 + 1).threshold is not None


def test_the_weights_of_a_sample_add_up_to_each_class():
    truth = np.repeat(np.uint8([0, 1, 2]), [50_000, 90_000, 900])
    chosen, weight = choose_points(truth, 5500, np.random.default_rng(0))
    assert np.bincount(truth[chosen]) == pytest.approx([0, 5000, 500], rel=0.1)
    assert np.bincount(truth[chosen], weight) == pytest.approx([0, 90_000, 900], rel=0.1)
