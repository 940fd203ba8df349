"""Subscribes to the segmenter's clouds as RViz does. The soak freezes it."""

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ause_ros.ros.process import executor_of, ros_context, spin_until

if __name__ == "__main__":
    with ros_context([]) as stop:
        node = Node("viewer")
        for topic in "/segmenter/semantic", "/segmenter/uncertainty":
            node.create_subscription(PointCloud2, topic, lambda _: None, 1)
        spin_until(executor_of(node), stop.is_set)
