import json
from dataclasses import replace
from itertools import count, islice

import msgspec
import numpy as np
import pytest

from ause_ros.evaluation.drift import drift
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.live import LiveEvaluation, MonitorSettings
from ause_ros.evaluation.settings import EvaluationSettings, matrix_of_pose
from ause_ros.metrics.summary import worsened
from ause_ros.sources.semantickitti import KittiSequence
from tests.scenes import cloud_of, noisy_pair, nuscenes_scans, points_of

PAIRS = [noisy_pair(number, (number + 1) * 10**8) for number in range(12)]


def played(pairs, live=None, **settings):
    live = live or LiveEvaluation(MonitorSettings().updated(settings))
    for predictions, labels in pairs:
        live.add_labels(labels)
        live.add_predictions(predictions)
    return live


def test_either_may_come_first_and_late_and_with_gaps():
    live = LiveEvaluation(MonitorSettings())
    for _, labels in PAIRS[:8]:
        live.add_labels(labels)
    for predictions, _ in PAIRS[::2]:
        live.add_predictions(predictions)
    live.add_labels(PAIRS[8][1])
    assert live.result.summary() == played(PAIRS[:9:2]).result.summary()
    assert live.counted().scan_counts() == {
        "evaluated": 5,
        "skipped": 0,
        "unpaired_labels": 4,
        "unlabelled": 1,
    }


@pytest.mark.parametrize(("tolerance", "scans"), [(0, 0), (0.004, 0), (0.005, 12)])
def test_stamps_pair_within_the_tolerance(tolerance, scans):
    late = [(p, replace(labels, stamp=labels.stamp + 5_000_000)) for p, labels in PAIRS]
    live = played(late, pairing={"tolerance": tolerance})
    assert (live.result.scans, live.pairer.nearest_miss()) == (scans, None if scans else 0.005)


def test_the_queues_are_bounded():
    live, pairs = (
        LiveEvaluation(MonitorSettings(queue_megabytes=1)),
        [noisy_pair(n, n * 10**8, 20_000) for n in range(5)],
    )
    for _, labels in pairs:  # of 320 kB each
        live.add_labels(labels)
    assert [live.add_predictions(predictions) is not None for predictions, _ in pairs[:0:-1]] == [
        True,
        True,
        True,
        False,
    ]


def test_a_loop_or_a_seek_counts_no_scan_twice():
    live = played([*PAIRS[4:8], *PAIRS, *PAIRS[2:5]])
    assert live.result.summary() == played(PAIRS).result.summary()
    assert (live.run, live.counts()["repeated"]) == (1, 7)


def test_another_model_starts_a_new_run():
    def otherwise(cloud):
        return replace(cloud, fields={**cloud.fields, "predictive_uncertainty": cloud.field("confidence")})

    others = [(otherwise(predictions), labels) for predictions, labels in PAIRS[:3]]
    live = played(others, played(PAIRS))
    assert live.result.summary() == played(others).result.summary()
    assert (live.run, "other predictions" in live.reason) == (2, True)


def test_the_window_holds_only_recent_scans():
    live = played(PAIRS[:3], window=4)
    assert live.recent() is None
    recent, expected = (played(PAIRS[3:], live).recent().overall, played(PAIRS[-4:]).result.summary().overall)
    assert (recent.scans, recent.iou, recent.ece) == (4, expected.iou, expected.ece)
    assert recent.ause == pytest.approx(expected.ause, abs=2e-4)


def test_a_late_fault_shows_in_the_window():
    live = played([noisy_pair(number, number) for number in range(40)], window=4)
    assert worsened(live.result.summary(), live.recent()) == []
    for predictions, labels in (noisy_pair(number, number) for number in range(40, 44)):
        label = predictions.field("label")
        played(
            [
                (
                    replace(
                        predictions, fields={**predictions.fields, "label": np.where(label == 10, 11, label)}
                    ),
                    labels,
                )
            ],
            live,
        )
    assert worsened(live.result.summary(), live.recent()) == ["car"]


def profile(segmenter, clouds):
    evaluator = Evaluator(EvaluationSettings())
    for cloud in clouds:
        evaluator("", segmenter(segmenter.reader()(cloud)).on(cloud), None)
    return evaluator.result.profile.summary(segmenter.classes.names)


def test_faults_are_drift_and_other_streets_are_not(segmenter, data, scans08):
    def where(keep):
        return profile(
            segmenter, [cloud_of(p[keep(p)], intensity=p[keep(p), 3]) for p in map(points_of, scans08[:2])]
        )

    def yaw(p):
        return np.degrees(np.arctan2(p[:, 1], p[:, 0]))

    folders = sorted((data / "semantickitti/sequences").iterdir())
    streets = [profile(segmenter, [s.points for s in KittiSequence(f, None).read(0, 2)]) for f in folders]
    half = where(lambda p: np.cumsum(np.diff(yaw(p), prepend=0) < -180) % 2 == 0)
    blocked = where(lambda p: np.abs(yaw(p) - 42) > 15)
    other_sensor = profile(segmenter, [scan.points for scan in nuscenes_scans(data)][:2])
    for baseline in streets:
        assert [drift(baseline, street) for street in streets] == [{}] * len(streets)
        assert "elevation" in drift(baseline, half)
        assert (
            "30 to " in drift(baseline, blocked)["azimuth"] or "20 to " in drift(baseline, blocked)["azimuth"]
        )
        assert "elevation" in drift(baseline, other_sensor)


def test_a_rise_in_uncertainty_is_drift(tmp_path):
    def at(level):
        clouds = (
            replace(p, fields={**p.fields, "predictive_uncertainty": np.full(2000, level)}) for p, _ in PAIRS
        )
        return [(cloud, labels) for cloud, (_, labels) in zip(clouds, PAIRS, strict=True)]

    (tmp_path / "report.json").write_text(
        json.dumps({"profile": msgspec.to_builtins(played(at(0.1)).profile())})
    )
    assert played(at(0.2), baseline=str(tmp_path)).drift() == {}
    assert "car rose from 0.10 to 0.60" in played(at(0.6), baseline=str(tmp_path)).drift()["uncertainty"]


def test_labels_that_stop_are_a_warning_and_keyframes_are_none():
    live, pairs = LiveEvaluation(MonitorSettings()), (noisy_pair(n, n * 10**8, size=50) for n in count())
    for number, (predictions, labels) in enumerate(islice(pairs, 41)):
        if number % 8 == 0:
            live.add_labels(labels)
        live.add_predictions(predictions)
        assert live.warnings() == {}
    for predictions, _ in islice(pairs, 30):
        live.add_predictions(predictions)
    assert "leave out the last 31 scans" in live.warnings()["labels_stopped"]


def test_a_promise_that_breaks_late_shows_in_the_window_first():
    live = LiveEvaluation(MonitorSettings(window=2, promise=0.9))
    for number in range(24):
        predictions, labels = noisy_pair(number, number * 10**8, size=600)
        trusted = (predictions.field("label") == labels.field("label")) | (number >= 22)
        played([(replace(predictions, fields={**predictions.fields, "trusted": trusted}), labels)], live)
    assert list(live.warnings()) == ["recent_promise"]
    assert "car: promised 90%, getting 7" in live.warnings()["recent_promise"]


def test_drift_is_judged_from_the_sensor():
    def lifted(cloud):
        return replace(cloud, frame="base_link", fields={**cloud.fields, "z": cloud.field("z") + 2})

    own, in_base = (
        played(PAIRS).profile(),
        [(lifted(predictions), lifted(labels)) for predictions, labels in PAIRS],
    )
    by_tf = LiveEvaluation(MonitorSettings())
    by_tf.transforms.add("base_link", "velodyne", matrix_of_pose((0, 0, 2, 0, 0, 0)))
    for live in played(in_base, by_tf), played(in_base, sensor={"pose": [0, 0, 2, 0, 0, 0]}):
        assert live.profile().elevations == pytest.approx(own.elevations, abs=1)
    assert played(in_base).profile().elevations != pytest.approx(own.elevations, abs=1)
