"""These need `launch_ros` and a sourced workspace, as under `colcon test`. CI lacks `launch_ros`."""

import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from rcl_interfaces.srv import GetParameters

from ause_ros.ros.messages import cloud_message
from tests.scenes import read_report


@contextmanager
def launched(*arguments):
    pytest.importorskip("launch_ros")
    if (
        not shutil.which("ros2")
        or subprocess.run(["ros2", "pkg", "prefix", "ause_ros"], capture_output=True).returncode
    ):
        pytest.skip("no workspace with ause_ros is sourced")
    with subprocess.Popen(["ros2", "launch", "--noninteractive", "ause_ros", *arguments]) as process:
        try:
            yield
        finally:
            process.send_signal(signal.SIGINT)


def test_the_live_launch_file_with_its_arguments(probe, street, tmp_path):
    with launched(
        "ause.launch.py", "points:=/lidar", "labels:=/truth", "sensor_frame:=velodyne", f"out:={tmp_path}"
    ):
        probe.ready()
        probe.source("truth").publish(cloud_message(street[0].labels))
        probe.source("lidar").publish(cloud_message(street[0].points))
        probe.until(lambda: probe.count("monitor", "scans") == 1)
        assert (
            probe.call(GetParameters, "/segmenter/get_parameters", names=["sensor.frame"])
            .values[0]
            .string_value
            == "velodyne"
        )
    assert read_report(tmp_path)["scans"]["evaluated"] == 1


def test_the_replay_launch_file(probe, ause, street_folder, tmp_path):
    pytest.importorskip("ros2bag")
    ause("convert", street_folder, tmp_path / "bag")
    with launched("replay.launch.py", f"bag:={tmp_path / 'bag'}", "rviz:=false"):
        probe.until(lambda: probe.count("monitor", "scans") == 4)
    assert probe.count("segmenter", "dropped") == 0
