import numpy as np
import pytest

from ause_ros.display.bag_messages import MESSAGES
from ause_ros.display.markers import short_name
from ause_ros.display.monitor import MonitorDisplay
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.evaluation.settings import MonitorSettings
from tests.display.viewer import standing, texts
from tests.scenes import cloud_of, noisy_pair, predictions_of, wall


@pytest.fixture
def live():
    return LiveEvaluation(MonitorSettings())


def score(live, predictions, labels):
    live.add_labels(labels)
    live.add_predictions(predictions)


def board(display, **warnings):
    display.refresh()
    return MESSAGES.marker_array(display.scoreboard(warnings))


def test_after_many_messages_only_the_last_stands_and_a_reset_clears_the_findings(live):
    display, boards, errors = MonitorDisplay(live), [], []
    xyz, column, _ = wall()
    for stamp in range(1, 21):
        wrong = column < 10 if stamp == 20 else column % 20 < 5  # two findings, and in the end one
        labels = cloud_of(xyz, stamp * 10**8, label=np.where(wrong, 30, 70).astype(np.uint16))
        score(live, predictions_of(xyz, np.where(wrong, 31, 70), 0.1, stamp * 10**8), labels)
        boards.append(board(display, **{f"kind{n}": f"warning {n}" for n in range(stamp % 4)}))
        errors.append(MESSAGES.marker_array(display.confident_errors()))
    assert len(standing(boards)) == len(boards[-1].markers) - 1
    assert ([title[:8] for title in texts(boards, "title")], texts(boards, "notes")) == (["20 scans"], [])
    assert texts(errors) == ["labelled person, predicted bicyclist, 300 points"]

    live.restart("reset on request")
    errors.append(MESSAGES.marker_array(display.confident_errors()))
    assert (standing(errors), errors[-1].markers[0].header.frame_id) == ([], "lidar")


def test_long_notes_wrap_between_words_and_a_broken_promise_comes_first(live):
    long = " ".join(f"word-number-{n}" for n in range(20))
    lines = texts([board(MonitorDisplay(live), input=long, promise="car: promised 95%")], "notes")
    assert (lines[0], " ".join(lines[1:]), len(lines)) == ("car: promised 95%", long, 5)


def test_notes_that_find_no_room_are_counted(live):
    lines = texts([board(MonitorDisplay(live), **{f"kind{n}": f"warning {n}" for n in range(11)})], "notes")
    assert lines[-2:] == ["warning 7", "and 3 more: see /diagnostics"]


def test_without_labels_it_shows_the_estimated_accuracy_and_unknown_objects(live):
    xyz, column, row = wall(columns=200)
    cloud = predictions_of(xyz, np.full(len(xyz), 70), 0.01)
    strange = np.where((column < 10) & (row < 20), 0.5, 0.01).astype(np.float32)
    confidence = np.full(len(xyz), 0.8, np.float32)
    live.add_predictions(
        cloud.with_fields(**{**cloud.fields, "model_uncertainty": strange, "confidence": confidence})
    )
    display = MonitorDisplay(live)
    assert texts([board(display)], "title") == ["no labels yet: estimated accuracy 80%"]
    assert display.statuses()[-1].values["estimated_accuracy"] == pytest.approx(0.8, abs=1e-4)
    errors = [MESSAGES.marker_array(display.confident_errors())]
    assert texts(errors) == ["unknown object, predicted vegetation, 200 points"]


def test_labels_alone_give_a_board_of_iou(live):
    predictions, labels = noisy_pair(0)
    score(live, predictions.with_fields(label=predictions.field("label")), labels)
    display = MonitorDisplay(live)
    truth, guess = labels.field("label") == 10, predictions.field("label") == 10
    rows = texts([board(display)], "rows")
    assert rows[rows.index("car") :][:3] == [
        "car",
        "-",
        f"{(truth & guess).sum() / (truth | guess).sum():.2f}",
    ]
    assert display.curves().shape == (38, 468, 3)


def test_long_class_names_are_shortened():
    names = "traffic-sign", "bicycle+motorcycle+rider", "construction-vehicle", "construction-vehicle+bus"
    short = ["traffic-sign", "bicycle +2", "construction.", "construct. +1"]
    assert [short_name(name, 13) for name in names] == short
