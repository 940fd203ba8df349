"""A scan counts once, and the same in the monitor and in `evaluate`."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ause_ros import InputError
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.ledger import KeyTable
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.settings import EvaluationSettings, MonitorSettings
from ause_ros.sources.playlist import playlist
from ause_ros.sources.settings import SourceSettings
from tests.scenes import cloud_of, noisy_pair, predictions_of, wall
from tests.sources.test_sources import ros2_bag

START = 1_700_000_000 * 10**9
CLOCKS = {
    "rising": lambda number: START + number * 10**8 + 12345,
    "zero": lambda number: 0,
    "in twos": lambda number: START + number // 2 * 10**8,
}


def offline(messages, workers=2):
    with tempfile.TemporaryDirectory() as folder:
        bag, scoring = ros2_bag(Path(folder, "bag"), messages), EvaluationSettings()
        return evaluate(
            playlist([bag], SourceSettings(), purpose(scoring, True)), scoring, None, workers=workers
        )


def monitored(messages):
    live = LiveEvaluation(MonitorSettings())
    for topic, cloud in messages:
        with suppress(InputError):
            (live.add_labels if topic == "/labels" else live.add_predictions)(cloud)
    return live


def stream(seed, clock):
    """Five scans, of which each half comes 0 to 2 times, in any order. Also each half's copies."""
    rng = np.random.default_rng(seed)
    copies = [rng.integers(1, 3, 2).tolist(), *rng.integers(0, 3, (4, 2)).tolist()]
    if clock != "rising":  # labels without their scan would be tried on another, which is then skipped
        copies = [(scans, labels if scans else 0) for scans, labels in copies]
    messages = []
    for number, (scans, labelled) in enumerate(copies):
        predictions, labels = noisy_pair(number, CLOCKS[clock](number), size=300)
        labels = replace(labels, stamp=labels.stamp // 10**6 * 10**6) if seed % 2 else labels
        messages += [("/predictions", predictions)] * scans + [("/labels", labels)] * labelled
    return [messages[at] for at in rng.permutation(len(messages))], copies


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("seed", range(8))
def test_the_monitor_and_evaluate_agree(seed, clock):
    messages, copies = stream(seed, clock)
    live, replayed = monitored(messages), offline(messages)
    expected = {
        "evaluated": sum(bool(scans and labels) for scans, labels in copies),
        "unlabelled": sum(bool(scans and not labels) for scans, labels in copies),
        "unpaired_labels": sum(bool(labels and not scans) for scans, labels in copies),
        "repeated": sum(max(scans - 1, 0) for scans, _ in copies),
        "repeated_labels": sum(max(labels - max(scans, 1), 0) for scans, labels in copies),
    }
    expected = {"skipped": 0, **{cause: count for cause, count in expected.items() if count}}
    assert live.counted().scan_counts() == replayed.scan_counts() == expected
    assert (live.run, live.result.faults) == (1, [])
    assert live.result.summary(full=False) == replayed.summary(full=False)
    assert (live.result.labels_digest, live.result.pairs) == (replayed.labels_digest, replayed.pairs)
    assert live.result.profile.summary(replayed.classes.names) == replayed.profile.summary(
        replayed.classes.names
    )


def swapped(labels):
    truth = labels.field("label").copy()
    car, road = np.argmax(truth == 10), np.argmax(truth == 40)
    truth[[car, road]] = 40, 10
    return labels.with_fields(label=truth)


def test_two_swapped_labels_are_another_version_of_a_scan():
    predictions, labels = noisy_pair(0, START)
    messages = [("/predictions", predictions), ("/labels", labels)]
    again = [*messages, ("/predictions", predictions), ("/labels", swapped(labels))]
    live, replayed = monitored(again), offline(again)
    assert (live.run, live.counted().scan_counts()) == (2, {"evaluated": 1, "skipped": 0})
    assert replayed.summary() == offline(messages).summary()
    assert "only the first were scored" in replayed.scan_warnings["changed"][1]


def test_labels_that_fit_no_scan_skip_it_once():
    predictions, labels = noisy_pair(0, START)
    elsewhere = cloud_of(np.column_stack(labels.xyz()) + 1, START, label=labels.field("label"))
    messages = [("/predictions", predictions), ("/labels", elsewhere)] * 2
    for result in monitored(messages).counted(), offline(messages):
        assert [result.scan_counts()[cause] for cause in ("evaluated", "skipped", "repeated")] == [0, 1, 1]
        assert ["do not overlap" in reason for _, reason in result.faults] == [True]


def test_a_labelled_point_without_a_prediction_is_a_miss():
    xyz, column, _ = wall(columns=10, rows=10)
    predicted, evaluator = column < 6, Evaluator(EvaluationSettings(min_points=1))
    ids = np.where(column[predicted] < 5, 10, 0)  # one column says "no prediction", with a low uncertainty
    evaluator(
        "scan", predictions_of(xyz[predicted], ids, 0.5 * (ids > 0)), cloud_of(xyz, label=10 * (column < 8))
    )
    summary = evaluator.result.summary()
    car = summary.classes["car"]
    assert (car.labelled, car.iou, car.precision, summary.overall.coverage) == (80, 5 / 8, 1, 5 / 8)
    assert (summary.confusion[0][:2], car.ause["predictive"]) == ([30, 50], pytest.approx(0, abs=1e-9))


def test_results_that_share_a_scan_do_not_merge():
    def result(numbers):
        evaluator = Evaluator(EvaluationSettings())
        for number in numbers:
            evaluator(str(number), *noisy_pair(number, START + number, size=300))
        return evaluator.result

    with pytest.raises(InputError, match="1 scans are in both"):
        result([0, 1]).merge(result([2])).merge(result([1, 3]))


def test_a_key_table_holds_what_a_dictionary_does():
    table, expected = KeyTable(), {}
    for key, value in np.random.default_rng(0).integers(-2, 9000, (12_000, 2)).tolist():
        table.raise_to(key, value)
        expected[key] = max(expected.get(key, value), value)
    assert table.entries().T.tolist() == sorted(map(list, expected.items()))
    assert [table.get(key) for key in range(8990, 9010)] == [expected.get(key) for key in range(8990, 9010)]
