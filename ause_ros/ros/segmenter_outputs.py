"""The segmenter's five topics."""

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2

from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import Cloud
from ause_ros.report.colours import heat
from ause_ros.ros.messages import Output, cloud_message, header, image_message
from ause_ros.segmentation.projection import NOWHERE
from ause_ros.segmentation.result import Segmentation

FAR = 80.0  # m; the coldest colour of the range image


class SegmenterOutputs:
    def __init__(self, node: Node) -> None:
        self.uncertainty = Output(node, PointCloud2, "~/uncertainty")
        self._semantic = Output(node, PointCloud2, "~/semantic")
        self._images = {name: Output(node, Image, f"~/image/{name}") for name in _PAINTERS}

    def publish(self, cloud: Cloud, result: Segmentation, classes: ClassSet) -> None:
        self.uncertainty.offer(lambda: cloud_message(result.on(cloud)))
        self._semantic.offer(lambda: cloud_message(_coloured(cloud, result, classes)))
        for name, output in self._images.items():
            if output.subscribers:
                rgb = _PAINTERS[name](result, classes) * (result.view.owner != NOWHERE)[..., None]
                output.publisher.publish(image_message(rgb, header(cloud.stamp, cloud.frame)))


def _coloured(cloud: Cloud, result: Segmentation, classes: ClassSet) -> Cloud:
    packed = classes.palette.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    rgb = packed.take(classes.indices(result.label)).view(np.float32)  # as PCL and RViz have it
    return cloud.with_fields(rgb=rgb, label=result.label)


def _range(result: Segmentation, _: ClassSet) -> np.ndarray:
    return heat(1 - np.log1p(result.view.image[0]) / np.float32(np.log1p(FAR)))


def _semantic(result: Segmentation, classes: ClassSet) -> np.ndarray:
    return classes.palette.take(result.view.paint(classes.indices(result.label)), axis=0)


def _uncertainty(result: Segmentation, _: ClassSet) -> np.ndarray:
    return heat(result.view.paint(result.predictive))


_PAINTERS = {"range": _range, "semantic": _semantic, "uncertainty": _uncertainty}
