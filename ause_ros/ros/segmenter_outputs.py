"""The segmenter's topics."""

import json
from functools import partial
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import String

from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import Cloud
from ause_ros.display.segmenter import IMAGES, range_image, semantic_cloud, trusted_cloud
from ause_ros.ros.messages import LATCHED, Output, cloud_message, header, image_message
from ause_ros.segmentation.result import Segmentation


class SegmenterOutputs:
    def __init__(self, node: Node) -> None:
        self.uncertainty = Output(node, PointCloud2, "~/uncertainty")
        self._semantic = Output(node, PointCloud2, "~/semantic")
        self._images = {name: Output(node, Image, f"~/image/{name}") for name in IMAGES}
        self._description = Output(node, String, "~/description", LATCHED)
        self._advertise_trusted = partial(Output, node, PointCloud2, "~/trusted")
        self._trusted: Output | None = None

    def describe(self, description: dict[str, Any]) -> None:
        """Publish the segmenter's settings as JSON. `~/trusted` is advertised if they hold a promise."""
        self._description.publisher.publish(String(data=json.dumps(description)))
        if description.get("promise") and not self._trusted:
            self._trusted = self._advertise_trusted()

    def publish(self, cloud: Cloud, result: Segmentation, classes: ClassSet) -> None:
        predictions = result.on(cloud)
        self.uncertainty.offer(lambda: cloud_message(predictions))
        self._semantic.offer(lambda: cloud_message(semantic_cloud(predictions, classes)))
        if self._trusted:
            self._trusted.offer(lambda: cloud_message(trusted_cloud(predictions, classes)))
        for name, output in self._images.items():
            if output.subscribers:
                image = range_image(name, result, classes)
                output.publisher.publish(image_message(image, header(cloud.stamp, cloud.frame)))
