import signal
import threading
import weakref
from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from ause_ros import AuseMeter
from ause_ros.core.cloud import Cloud
from ause_ros.core.model_file import Promise
from ause_ros.ros.messages import cloud_message
from ause_ros.ros.pipeline import Pipeline
from ause_ros.ros.worker import passes_within
from tests.display.viewer import texts
from tests.ros.graph import damaged, statuses
from tests.scenes import cloud_of, points_of, read_report

CONFIGURE, CLEANUP = Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_CLEANUP
ACTIVATE, DEACTIVATE = Transition.TRANSITION_ACTIVATE, Transition.TRANSITION_DEACTIVATE


def test_both_nodes_publish_what_the_python_api_gives(probe, street, segmenter, tmp_path):
    nodes = (
        probe.start("segmenter", queue=10, device="cpu"),
        probe.start("monitor", out=str(tmp_path / "out")),
    )
    probe.ready()
    topics = {
        "/segmenter/uncertainty": PointCloud2,
        "/segmenter/semantic": PointCloud2,
        **{f"/segmenter/image/{name}": Image for name in ("range", "semantic", "uncertainty")},
        "/monitor/ause": DiagnosticArray,
        "/monitor/confident_errors": MarkerArray,
        "/monitor/scoreboard": MarkerArray,
        "/monitor/curves": Image,
    }
    for topic, kind in topics.items():
        probe.listen(kind, topic)
    probe.until(lambda: probe.count("segmenter", "subscribers") == 2)  # the monitor and the probe
    points, labels = probe.source("points"), probe.source("labels")
    meter, results, classes = AuseMeter(20), [], segmenter.classes
    for scan in street:
        points.publish(cloud_message(scan.points))
        labels.publish(cloud_message(scan.labels))
        results.append(segmenter(points_of(scan)))
        meter.update(
            classes.indices(scan.labels.field("label")),
            classes.indices(results[-1].label),
            results[-1].predictive,
        )
    probe.until(
        lambda: statuses(probe)["all"]["scans"] == "4" and all(probe.heard[topic] for topic in topics)
    )

    published, expected = (
        Cloud.from_message(probe.heard["/segmenter/uncertainty"][0]),
        results[0].on(street[0].points),
    )
    assert (published.stamp, published.frame, list(published.fields)) == (
        expected.stamp,
        "velodyne",
        list(expected.fields),
    )
    assert published.records().tobytes() == expected.records().tobytes()
    assert probe.health["segmenter"]["sensor"] == segmenter.found(results[0])
    assert probe.count_publishers("/segmenter/trusted") == 0
    semantic = Cloud.from_message(probe.heard["/segmenter/semantic"][0])
    assert set(semantic.field("rgb").view(np.uint32)[semantic.field("label") == 40]) == {0xFF00FF}
    image = probe.heard["/segmenter/image/semantic"][0]
    assert ((image.height, image.width), image.encoding, image.header.frame_id) == (
        results[0].view.owner.shape,
        "rgb8",
        "velodyne",
    )
    assert (
        bytes(image.data)
        == classes.palette[results[0].view.paint(classes.indices(results[0].label))].tobytes()
    )
    scores, car = meter.compute(), statuses(probe)["car"]
    found = [float(car[key]) for key in ("iou", "support", "chance", "ause_predictive")]
    assert found == pytest.approx(
        [scores.iou[1], scores.support[1], scores.chance[1], scores.ause[1]], rel=1e-5
    )
    assert any(
        text.startswith("labelled vegetation, predicted car")
        for text in texts(probe.heard["/monitor/confident_errors"])
    )

    for node, how in zip(nodes, (signal.SIGINT, signal.SIGTERM), strict=True):
        probe.end(node, how)
    assert read_report(tmp_path / "out")["classes"]["car"]["ause"]["predictive"] == scores.ause[1]


def test_the_segmenter_outlasts_bad_clouds_and_any_publisher(probe, street):
    probe.start("segmenter", queue=100)
    probe.ready()
    probe.listen(PointCloud2, "/segmenter/uncertainty")
    heard, good = probe.heard["/segmenter/uncertainty"], street[0].points
    assert "nobody publishes /points" in probe.until(lambda: probe.warning("segmenter", "input"))
    wrong_type = probe.create_publisher(String, "points", 1)
    probe.until(lambda: "carries std_msgs/msg/String" in probe.warning("segmenter", "input"))
    probe.destroy_publisher(wrong_type)

    points, small = probe.source("points"), cloud_of(points_of(street[0])[::500])
    probe.until(lambda: "no cloud has arrived" in probe.warning("segmenter", "input"))
    for how in ["short", "empty", "type"] * 20 + ["nan"]:
        points.publish(damaged(small, how))
    points.publish(cloud_message(good))
    probe.until(lambda: probe.count("segmenter", "processed") == 2 and len(heard) == 2)
    assert [probe.count("segmenter", key) for key in ("received", "failed", "dropped")] == [62, 60, 0]
    assert not Cloud.from_message(heard[0]).field("label").any()
    for cause in "the cloud is empty", "bytes in rows of", "type 99", "had no return":
        assert sum(cause in line for line in probe.log) == 1

    probe.destroy_publisher(points)
    lossy = probe.source("points", reliability=ReliabilityPolicy.BEST_EFFORT)
    lossy.publish(
        cloud_message(replace(good, fields={n: c[::10][:6400] for n, c in good.fields.items()}, height=64))
    )
    probe.until(lambda: len(heard) == 3)
    assert (heard[2].height, heard[2].width) == (64, 100)


def test_the_newest_scan_wins_within_a_lifecycle_and_a_budget(probe, street):
    override = {"qos_overrides./points.subscription.depth": 50}
    probe.start("segmenter", autostart=False, latency_budget=0.0001, **override)
    probe.until(lambda: probe.health["segmenter"].get("state") == "unconfigured")
    probe.listen(PointCloud2, "/segmenter/uncertainty")
    points = probe.source("points")
    points.publish(cloud_message(street[0].points))
    probe.until(lambda: probe.count("segmenter", "ignored") == 1)
    assert all(change(probe, step) for step in (CONFIGURE, ACTIVATE))
    probe.ready()
    few = cloud_of(points_of(street[0])[::50])
    for message in [cloud_message(replace(few, stamp=stamp)) for stamp in range(1, 31)]:
        points.publish(message)
    probe.until(lambda: probe.count("segmenter", "processed") + probe.count("segmenter", "dropped") == 30)
    probe.until(lambda: any(m.header.stamp.nanosec == 30 for m in probe.heard["/segmenter/uncertainty"]))
    assert probe.count("segmenter", "dropped") > 0
    assert probe.count("segmenter", "mc_samples") == 2
    points.publish(cloud_message(few))  # of the burst, perhaps only one scan ran, with all its passes
    assert "over the latency_budget of 0.0001 s" in probe.until(lambda: probe.warning("segmenter", "latency"))


def test_an_error_or_a_stall_costs_one_scan(probe, street, monkeypatch):
    import torch

    from ause_ros.ros import segmenter_node

    monkeypatch.setattr(segmenter_node, "STALL", 0.2)
    monkeypatch.setattr(segmenter_node, "RosLog", lambda node: None)
    node, release = segmenter_node.SegmenterNode(), threading.Event()
    probe.spinner.add_node(node)
    probe.ready()
    sample = node._pipeline.segmenter.backend.segment

    def stall_then_fail(*_):
        release.wait()
        node._pipeline.segmenter.backend.segment = sample
        raise torch.cuda.OutOfMemoryError("simulated")

    node._pipeline.segmenter.backend.segment, points = stall_then_fail, probe.source("points")
    points.publish(cloud_message(street[0].points))
    probe.until(lambda: probe.warning("segmenter", "stalled"))
    points.publish(cloud_message(street[1].points))
    release.set()
    probe.until(lambda: (probe.count("segmenter", "failed"), probe.count("segmenter", "processed")) == (1, 1))
    assert "OutOfMemoryError" in probe.health["segmenter"]["last_error"]
    node.close()
    node.destroy_node()


def change(probe, step):
    return probe.call(ChangeState, "/segmenter/change_state", transition=Transition(id=step)).success


def test_a_lifecycle_refuses_what_is_invalid_and_publishes_only_while_active(
    probe, street, monkeypatch, caplog
):
    from ause_ros.ros import segmenter_node

    caplog.set_level("WARNING", "ause_ros")  # pytest keeps log records, and one would hold the model
    monkeypatch.setattr(segmenter_node, "RosLog", lambda node: None)
    node, entered, release = segmenter_node.SegmenterNode(), threading.Event(), threading.Event()
    probe.spinner.add_node(node)
    probe.ready()
    assert not any(change(probe, step) for step in (CONFIGURE, ACTIVATE, CLEANUP, 99))
    probe.listen(PointCloud2, "/segmenter/uncertainty")
    points, few = probe.source("points"), cloud_message(cloud_of(points_of(street[0])[::50]))
    model = weakref.ref(node._pipeline.segmenter)

    def held(message):
        entered.set()
        release.wait()
        return Pipeline.segment(node._pipeline, message)

    node._pipeline.segment = held
    points.publish(few)
    probe.until(entered.is_set)
    points.publish(few)  # it waits behind the first
    probe.until(lambda: probe.count("segmenter", "received") == 2)
    assert change(probe, DEACTIVATE)
    release.set()
    probe.until(lambda: probe.count("segmenter", "ignored") == 2)
    assert (probe.count("segmenter", "processed"), probe.heard["/segmenter/uncertainty"]) == (0, [])

    thread = node._worker._thread
    assert change(probe, CLEANUP)
    probe.until(lambda: probe.health["segmenter"]["state"] == "unconfigured" and not thread.is_alive())
    probe.until(lambda: model() is None, 10)

    assert all(change(probe, step) for step in (CONFIGURE, ACTIVATE))
    points.publish(few)
    probe.until(lambda: probe.heard["/segmenter/uncertainty"])
    node.close()
    node.destroy_node()


def test_scoring_goes_on_when_each_node_is_killed_and_restarted(probe, street):
    nodes = {name: probe.start(name) for name in ("monitor", "segmenter")}
    probe.listen(DiagnosticArray, "/monitor/ause")
    points, labels = probe.source("points"), probe.source("labels")

    def loop_until_scored(scans):
        def scored():
            for scan in street[:scans]:
                labels.publish(cloud_message(scan.labels))
                points.publish(cloud_message(scan.points))
                probe.pause(0.2)
            return statuses(probe)["all"]["scans"] == str(scans) and statuses(probe)["all"]["repeated"] != "0"

        probe.until(scored)
        return statuses(probe)["all"]

    loop_until_scored(2)
    nodes["segmenter"].process.kill()
    probe.start("segmenter")
    before = loop_until_scored(3)
    nodes["monitor"].process.kill()
    probe.pause(0.2)
    probe.heard["/monitor/ause"].clear()
    probe.start("monitor")
    after = loop_until_scored(3)
    assert (before["run"], before["ause_model"]) == ("1", after["ause_model"])


def test_a_calibrated_model_gives_trusted_points_and_the_monitor_checks_its_promise(
    probe, street, segmenter, tmp_path
):
    model = tmp_path / "calibrated.safetensors"
    segmenter.model.calibrated(1.0, Promise(0.95, {"road": 1.0})).save(model)
    probe.start("segmenter", model=str(model))
    probe.start("monitor")
    probe.ready()
    for topic in "uncertainty", "trusted":
        probe.listen(PointCloud2, f"/segmenter/{topic}")
    probe.listen(MarkerArray, "/monitor/scoreboard")
    probe.until(lambda: probe.count("segmenter", "subscribers") == 2)
    cloud = street[0].points
    probe.source("labels").publish(cloud_message(cloud.with_fields(label=np.full(len(cloud), 10, np.uint16))))
    probe.source("points").publish(cloud_message(cloud))

    board, broken = probe.heard["/monitor/scoreboard"], "road: promised 95%, getting 0%"
    probe.until(lambda: texts(board, "notes")[:1] == [broken], 30)
    assert probe.warning("monitor", "promise") == broken
    every, trusted = (
        Cloud.from_message(probe.heard[f"/segmenter/{t}"][0]) for t in ("uncertainty", "trusted")
    )
    seen_road = (every.field("label") == 40) & (every.field("confidence") > 0)
    assert (every.field("trusted").dtype, every.field("trusted").tolist()) == (np.uint8, seen_road.tolist())
    assert trusted.field("x").tolist() == cloud.field("x")[seen_road].tolist()


def test_passes_fall_at_once_and_recover_slowly():
    assert [passes_within(0.1, took, 20, 30) for took in (0.2, 0.09, 0.05, 9)] == [9, 20, 21, 2]
    assert passes_within(0, 9, 20, 30) == 30
