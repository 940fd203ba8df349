"""The former home of `Segmentation`, until its last importers have moved."""

from ause_ros.segmentation.result import Segmentation

__all__ = ["Segmentation"]
