import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from ause_ros.ros.messages import cloud_message
from tests.display.viewer import standing, texts
from tests.ros.graph import damaged, statuses
from tests.scenes import cloud_of, noisy_pair, predictions_of, read_report, wall


def test_the_monitor_while_running(probe, tmp_path):
    probe.start("monitor", "predictions:=/other", out=str(tmp_path / "out"))
    for topic, kind in ("ause", DiagnosticArray), ("scoreboard", MarkerArray):
        probe.listen(kind, f"/monitor/{topic}")
    predictions, labels = probe.source("other"), probe.source("labels")
    board, errors = probe.heard["/monitor/scoreboard"], probe.heard["/monitor/confident_errors"]

    predictions.publish(cloud_message(noisy_pair(0, stamp=9)[0]))
    probe.until(lambda: board and "no labels yet" in texts(board)[0])
    assert float(statuses(probe)["car"]["predicted_share"]) == pytest.approx(1 / 3, abs=0.1)

    xyz, column, _ = wall()
    truth = cloud_message(cloud_of(xyz, 5, label=np.where(column < 10, 30, 70).astype(np.uint16)))
    guess = np.where(column < 10, 31, 70)
    predictions.publish(damaged(noisy_pair(0)[0], "short"))
    for _ in range(3):
        predictions.publish(cloud_message(predictions_of(xyz, guess, 0.1, 5)))
        labels.publish(truth)
        probe.pause(0.1)
    probe.until(lambda: statuses(probe)["all"].get("repeated") == "2" and "never right" in texts(board))
    assert [
        statuses(probe)["all"][key] for key in ("scans", "unpaired_predictions", "malformed_predictions")
    ] == ["1", "1", "1"]
    assert texts(board).index("person") < texts(board).index("vegetation")

    probe.listen(MarkerArray, "/monitor/confident_errors")  # late, as while a bag is paused
    assert texts(probe.until(lambda: errors)) == ["labelled person, predicted bicyclist, 300 points"]
    changes = [
        Parameter(*change).to_parameter_msg()
        for change in (("findings.min_points", None, 0), ("window", None, 5), ("findings.threshold", None, 0))
    ]
    assert [
        r.successful for r in probe.call(SetParameters, "/monitor/set_parameters", parameters=changes).results
    ] == [False, False, True]
    probe.until(lambda: not standing(errors))

    assert probe.call(Trigger, "/monitor/save_report").success
    assert read_report(tmp_path / "out")["class_pairs"] == [
        {"truth": "person", "predicted": "bicyclist", "findings": 1, "points": 300}
    ]
    predictions.publish(cloud_message(predictions_of(xyz, guess, 0.3, 5)))
    labels.publish(truth)
    probe.until(lambda: any(text.startswith("new run 2") for text in texts(board)))
    assert f"run 1 has ended, and is saved in {tmp_path / 'out'}" in probe.until(
        lambda: probe.warning("monitor", "run")
    )
    assert probe.call(Trigger, "/monitor/reset").success
    probe.until(lambda: (statuses(probe)["all"]["run"], statuses(probe)["all"]["scans"]) == ("3", "0"))


def play(probe, publishers, stamps, labelled=True):
    before = probe.count("monitor", "predictions")
    for stamp in stamps:
        predictions, labels = map(cloud_message, noisy_pair(stamp, stamp * 10**8))
        if labelled:
            publishers[1].publish(labels)
        publishers[0].publish(predictions)
        probe.pause(0.05)
    probe.until(lambda: probe.count("monitor", "predictions") == before + len(stamps))


def test_a_hangup_saves_the_run_and_a_poorer_one_never_replaces_the_baseline(probe, tmp_path):
    out = tmp_path / "out"
    monitor = probe.start("monitor", "predictions:=/other", out=str(out))
    publishers = probe.source("other"), probe.source("labels")
    play(probe, publishers, range(1, 4))
    assert probe.health["monitor"]["level"] == DiagnosticStatus.OK
    play(probe, publishers, range(4, 16), labelled=False)
    assert "labels have stopped" in probe.until(lambda: probe.warning("monitor", "labels_stopped"))
    assert probe.health["monitor"]["level"] == DiagnosticStatus.WARN
    probe.end(monitor, signal.SIGHUP)
    baseline = read_report(out)
    assert (baseline["scans"]["evaluated"], baseline["scans"]["unlabelled"]) == (3, 12)

    probe.until(lambda: not any(publisher.get_subscription_count() for publisher in publishers))
    monitor = probe.start("monitor", "predictions:=/other", out=str(out), baseline=str(out))
    probe.until(lambda: probe.health["monitor"] and all(p.get_subscription_count() for p in publishers))
    probe.pause(0.3)
    play(probe, publishers, [1])
    probe.end(monitor, signal.SIGTERM)
    assert read_report(out) == baseline
    assert read_report(out / "runs/001")["scans"]["evaluated"] == 1


@pytest.mark.parametrize(
    ("node", "parameters", "cause"),
    [
        ("monitor", {"windw": 3}, "unknown setting 'windw': did you mean window?"),
        ("segmenter", {"device": "cuda:99"}, "device is cuda:99"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_its_name(probe, node, parameters, cause):
    child = probe.start(node, **parameters)
    probe.until(lambda: child.ended)
    assert child.stop() == 1
    assert probe.log[-1].startswith(f"error: {cause}")
