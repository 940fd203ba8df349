"""Three processes with our DDS profile. Prints their shared memory segments, and the clouds that arrive."""

import array
import subprocess
import sys
import time
from pathlib import Path

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

from ause_ros.ros.network import private_graph
from ause_ros.ros.process import executor_of, ros_context, spin_until

CLOUDS, BYTES = 10, 128 * 1024 * 48  # an Ouster OS1-128


def send(node):
    publisher = node.create_publisher(PointCloud2, "large", qos_profile_sensor_data)
    cloud = PointCloud2()
    cloud.data = array.array("B", bytes(BYTES))
    while not publisher.get_subscription_count():
        time.sleep(0.05)
    for _ in sys.stdin:
        publisher.publish(cloud)


def receive(node):
    executor, arrived = executor_of(node), []
    node.create_subscription(PointCloud2, "large", arrived.append, qos_profile_sensor_data)
    command = [sys.executable, "-m", __spec__.name, "send"]
    senders = [subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) for _ in range(2)]
    spin_until(executor, lambda: node.count_publishers("large") == 2)
    time.sleep(0.5)
    for number in range(CLOUDS):
        senders[number % 2].stdin.write(b"\n")
        end = time.monotonic() + 3
        spin_until(executor, lambda n=number, end=end: len(arrived) > n or time.monotonic() > end)
    segments = [file for file in Path("/dev/shm").iterdir() if file.stat().st_size > BYTES]
    print("segments", len(segments), "arrived", len(arrived))
    for sender in senders:
        sender.communicate()


if __name__ == "__main__":
    if sys.argv[1:]:
        with ros_context([]):
            send(Node("sender"))
    else:
        with private_graph(), ros_context([]):
            receive(Node("receiver"))
