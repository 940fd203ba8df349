"""Real nodes as processes, and a probe among them, in a private graph on this machine."""

import array
import os
import signal
import time
from collections import defaultdict
from unittest import mock

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import PointCloud2

from ause_ros.ros.children import Child
from ause_ros.ros.messages import cloud_message
from ause_ros.ros.network import PROFILE_VARIABLES
from ause_ros.ros.process import executor_of

PATIENCE = 120  # s; a cold start compiles kernels


def values_of(status):
    return {pair.key: pair.value for pair in status.values}


def statuses(probe):
    """The last message on /monitor/ause, by status."""
    heard = probe.heard["/monitor/ause"]
    return {each.name: values_of(each) for each in heard[-1].status} if heard else {"all": {"scans": "0"}}


class Probe(Node):
    def __init__(self, folder):
        super().__init__("probe")
        self.folder, self.spinner = folder, executor_of(self)
        self.heard, self.health, self.log, self.children = (defaultdict(list), defaultdict(dict), [], [])
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 50)

    def _on_health(self, message):
        self.health.update({s.name: {**values_of(s), "level": s.level} for s in message.status})

    def start(self, name, *remaps, **parameters):
        self.health.pop(name, None)
        with mock.patch.dict("os.environ"):
            for variable in PROFILE_VARIABLES:  # the probe's own; a node chooses for itself
                os.environ.pop(variable, None)
            self.children.append(Child.node(name, parameters, self.folder, self.log.append, *remaps))
        return self.children[-1]

    def ready(self):
        self.until(lambda: self.health["segmenter"].get("state") == "active")

    def until(self, done, patience=PATIENCE):
        end = time.monotonic() + patience
        while not (found := done()):
            assert time.monotonic() < end, (dict(self.health), self.log)
            self.spinner.spin_once(timeout_sec=0.02)
        return found

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, seconds + 60)

    def listen(self, kind, topic):
        subscription = self.create_subscription(kind, topic, self.heard[topic].append, 100)
        self.until(lambda: self.count_publishers(topic))
        return subscription

    def source(self, topic, **qos):
        publisher = self.create_publisher(PointCloud2, topic, QoSProfile(depth=100, **qos))
        self.until(publisher.get_subscription_count)
        self.pause(0.3)  # for the other side to see the match too
        return publisher

    def call(self, kind, name, **request):
        client = self.create_client(kind, name)
        self.until(client.service_is_ready)
        self.pause(0.1)
        future = client.call_async(kind.Request(**request))
        self.until(future.done)
        return future.result()

    def count(self, node, key):
        return int(self.health[node].get(key, 0))

    def warning(self, node, kind):
        return self.health[node].get(f"warning.{kind}", "")

    def end(self, child, how=signal.SIGINT):
        child.process.send_signal(how)
        child.process.wait(30)
        assert child.stop() == 0, self.log
        assert not any("Traceback" in line for line in self.log), self.log

    def close(self):
        for child in self.children:
            child.stop()
        self.spinner.shutdown()
        self.destroy_node()


def damaged(cloud, how):
    message = cloud_message(cloud)
    if how == "short":
        message.data = message.data[:-5]
    elif how == "empty":
        message.width, message.data = 0, array.array("B")
    elif how == "nan":
        message.data = array.array("B", b"\xff" * len(message.data))
    else:
        message.fields[1].datatype = 99
    return message
