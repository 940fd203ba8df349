import pickle
from types import SimpleNamespace as Message

import numpy as np
import pytest

from ause_ros import InputError
from ause_ros.core.pose import matrix_of, quaternion
from ause_ros.core.transforms import TransformTree

SECOND = 10**9


def pose(x=0.0, y=0.0, z=0.0, yaw=0.0):
    c, s = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
    return np.array([[c, -s, 0, x], [s, c, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])


def vehicle(*sensors, **options):
    tree = TransformTree(**options)
    for sensor in sensors:
        tree.add("base_link", sensor, pose(x=1, z=2))
    return tree


def test_a_quaternion_turns_as_in_ros():
    matrix = matrix_of(Message(x=1, y=2, z=3), Message(x=0, y=0, z=2, w=2))  # not normalised
    assert matrix == pytest.approx(pose(1, 2, 3, yaw=90))
    assert quaternion(matrix) == pytest.approx((0, 0, 0.5**0.5, 0.5**0.5))


def test_a_pose_is_interpolated_and_chained():
    tree = vehicle("lidar")
    tree.add("odom", "base_link", pose(x=10, yaw=180 - 1e-9), 2 * SECOND)
    tree.add("/odom", "/base_link", pose(), 0)
    tree.add("earth", "odom", pose(z=6e6))
    tree = pickle.loads(pickle.dumps(tree))
    assert tree.fixed_frame("lidar") == "odom"
    assert tree.pose("lidar", SECOND) == pytest.approx(pose(5, 1, 2, yaw=90), abs=1e-6)
    assert tree.lookup("lidar", "odom", 0) == pytest.approx(pose(x=-1, z=-2))
    assert tree.pose("base_link", 21 * SECOND // 10)[0, 3] == pytest.approx(10.5)
    assert tree.pose("lidar", 3 * SECOND) is None
    assert tree.lookup("lidar", "camera", 0) is None


def test_nothing_is_interpolated_across_a_long_gap():
    tree = TransformTree()
    tree.add("map", "lidar", pose(x=1), 0)
    tree.add("map", "lidar", pose(x=2), 100 * SECOND)
    assert tree.pose("lidar", 50 * SECOND) is None
    assert tree.pose("lidar", 100 * SECOND)[0, 3] == 2


def test_a_mount_on_tf_is_not_a_pose():
    tree = TransformTree()
    tree.add("base_link", "lidar", pose(z=2), 0)
    assert tree.pose("lidar", 0) is None


def test_a_live_tree_forgets_and_survives_a_loop():
    tree = TransformTree(history=5)
    for second in range(20):
        tree.add("map", "lidar", pose(x=second), second * SECOND)
    assert (tree.pose("lidar", 13 * SECOND), tree.pose("lidar", 14 * SECOND)[0, 3]) == (None, 14)
    tree.add("map", "lidar", pose(x=-1), 0)
    assert tree.pose("lidar", 0)[0, 3] == -1


def test_bad_transforms_are_dropped_and_a_cycle_ends():
    tree = TransformTree()
    tree.add("a", "b", matrix_of(Message(x=0, y=0, z=0), Message(x=0, y=0, z=0, w=0)))
    assert not tree
    tree.add("a", "b", pose(x=1))
    tree.add("b", "a", pose(x=-1))
    assert tree.lookup("c", "a", 0) is None


@pytest.mark.parametrize(
    ("frames", "found"),
    [
        (["velodyne", "velodyne_base_link", "imu", "camera"], "velodyne"),
        (["os_sensor", "os_lidar", "os_imu", "laser"], "os_lidar"),
        (["lidar_front", "lidar_rear"], None),
        (["imu"], None),
    ],
)
def test_only_a_single_plain_lidar_is_taken_for_the_sensor(frames, found):
    tree = vehicle(*frames)
    assert tree.sensor_frame("base_link") == found
    assert (tree.mount("base_link", 0) is None) == (found is None)
    assert tree.mount("imu", 0) is None


def test_a_named_sensor_frame_must_be_linked():
    tree = vehicle("roof")
    assert tree.mount("base_link", 0, "roof") == pytest.approx(pose(x=1, z=2))
    with pytest.raises(InputError, match="TF frames: base_link, roof"):
        tree.mount("base_link", 0, "rof")
