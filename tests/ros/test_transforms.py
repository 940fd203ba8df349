"""TF over real DDS. CI runs these with tf2_msgs, and once more without it."""

import os

import numpy as np
import pytest
from nav_msgs.msg import Odometry
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from ause_ros.core.cloud import Cloud
from ause_ros.core.transforms import TransformTree
from ause_ros.ros import transforms
from ause_ros.ros.children import Child
from ause_ros.ros.messages import cloud_message, header
from tests.display.viewer import standing, texts
from tests.scenes import cloud_of, points_of, predictions_of, wall, write_sequence


def shifted(x=0.0, y=0.0, z=0.0):
    matrix = np.eye(4)
    matrix[:3, 3] = x, y, z
    return matrix


def test_ci_has_tf2_msgs():
    if not os.environ.get("AUSE_REQUIRE_TF"):
        pytest.skip("only CI builds tf2_msgs")
    assert (transforms.MOVING, transforms.STATIC) == ("/tf", "/tf_static")


def test_a_cloud_in_base_link_is_refused_until_tf_places_the_sensor(probe, street, segmenter):
    probe.start("segmenter", **{"sensor.frame": "roof"})
    probe.ready()
    probe.listen(PointCloud2, "/segmenter/uncertainty")
    points, heard = probe.source("points"), probe.heard["/segmenter/uncertainty"]
    own = points_of(street[0])
    mount = shifted(1, 0, 2)
    mount[:2, :2] = [[0, -1], [1, 0]]  # it looks to the left
    x, y, z, intensity = own.T
    in_base = cloud_of(np.column_stack([1 - y, x, z + 2]), frame="base_link", intensity=intensity)

    points.publish(cloud_message(in_base))
    probe.until(lambda: probe.count("segmenter", "failed"))
    assert "sensor.frame 'roof'" in probe.health["segmenter"]["last_error"]
    assert heard == []

    tf = transforms.TransformPublisher(probe, moving=False)
    tf.prepare([("base_link", "roof", mount, None)])
    probe.pause(0.5)
    probe.until(tf.delivered)
    points.publish(cloud_message(in_base))
    result = Cloud.from_message(probe.until(lambda: heard)[0])
    assert (result.frame, result.field("x").tolist()) == ("base_link", in_base.field("x").tolist())
    assert np.mean(result.field("label") == segmenter(own).label) > 0.98


@pytest.mark.parametrize("poses", ["tf", "odometry"])
def test_labels_in_another_frame_and_one_standing_finding_for_three_views(probe, poses):
    probe.start("monitor", "predictions:=/predicted")
    probe.listen(MarkerArray, "/monitor/drive_findings")
    predictions, labels = probe.source("predicted"), probe.source("labels")
    tf, odometry = transforms.TransformPublisher(probe, True), probe.create_publisher(Odometry, "odometry", 9)
    static = [("base_link", "velodyne", shifted(z=2), None)]
    tf.prepare(static + [("map", "base_link", shifted(), 0)] * (poses == "tf"))
    probe.pause(0.5)
    probe.until(tf.delivered)

    xyz, column, _ = wall()
    for step in range(1, 4):  # the vehicle drives past a wall that stands still
        stamp, seen = step * 10**9, (xyz - (0, step, 0)).astype(np.float32)
        if poses == "tf":
            tf.publish([("map", "base_link", shifted(100, step), stamp)])
        else:
            message = Odometry(header=header(stamp, "map"), child_frame_id="base_link")
            message.pose.pose.position.x, message.pose.pose.position.y = 100.0, float(step)
            odometry.publish(message)
        probe.pause(0.1)
        truth = cloud_of(
            seen + np.float32([0, 0, 2]), stamp, "base_link", label=np.where(column < 10, 30, 70).astype("u2")
        )
        labels.publish(cloud_message(truth))
        guess = predictions_of(seen, np.where(column < 10, 31, 70), 0.1, stamp, "velodyne")
        predictions.publish(cloud_message(guess))

    heard = probe.heard["/monitor/drive_findings"]
    probe.until(lambda: texts(heard) == ["1. labelled person\npredicted bicyclist\n3 scans"], 30)
    (box,) = [marker for marker in standing(heard) if marker.ns == "boxes"]
    corners = np.array([(point.x, point.y, point.z) for point in box.points[:24]])
    person = xyz[column < 10] + (100, 0, 2)
    assert (box.header.frame_id, box.frame_locked) == ("map", True)
    assert corners.mean(axis=0) == pytest.approx((person.min(axis=0) + person.max(axis=0)) / 2, abs=0.3)


def test_the_player_publishes_poses_and_no_labels_that_it_lacks(probe, street, tmp_path):
    folder = write_sequence(street[:2], tmp_path / "drive")
    for file in (folder / "labels").iterdir():
        file.unlink()
    (folder / "labels").rmdir()
    (folder / "times.txt").write_text("1.0\n1.5\n")
    (folder / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0\n1 0 0 7 0 1 0 0 0 0 1 0\n")
    (folder / "calib.txt").write_text("Tr: 1 0 0 0 0 1 0 0 0 0 1 0\n")
    tree = transforms.TransformListener(probe, TransformTree(), moving=True).tree
    probe.children.append(Child("ause_ros", ["play", str(folder), "--loop"], probe.log.append))
    probe.listen(PointCloud2, "/points")
    first, second = probe.until(lambda: len(probe.heard["/points"]) > 2 and probe.heard["/points"][:2])
    poses = [tree.pose("velodyne", Cloud.from_message(message).stamp) for message in (first, second)]
    assert [pose[0, 3] for pose in poses] == pytest.approx([0, 7])
    assert probe.count_publishers("/labels") == 0
