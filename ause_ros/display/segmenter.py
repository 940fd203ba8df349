"""The segmenter's coloured clouds and range images."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import Cloud
from ause_ros.report.colours import heat
from ause_ros.segmentation.projection import NOWHERE

if TYPE_CHECKING:
    from ause_ros.segmentation.result import Segmentation

FAR = 80.0  # m; the darkest colour of the range image


def semantic_cloud(predictions: Cloud, classes: ClassSet) -> Cloud:
    """The points in their classes' colours."""
    label = predictions.field("label")
    packed = classes.palette.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    rgb = packed.take(classes.indices(label)).view(np.float32)  # PCL and RViz expect a float32 field
    return predictions.with_fields(rgb=rgb, label=label)


def trusted_cloud(predictions: Cloud, classes: ClassSet) -> Cloud:
    """As `semantic_cloud`, with the trusted points alone."""
    kept = np.flatnonzero(predictions.field("trusted"))
    fields = {name: column[kept] for name, column in semantic_cloud(predictions, classes).fields.items()}
    return replace(predictions, fields=fields, height=1)


def range_image(name: str, result: "Segmentation", classes: ClassSet) -> np.ndarray:
    """One of `IMAGES`, as (H, W, 3) uint8 RGB. Pixels with no return are black."""
    image: np.ndarray = IMAGES[name](result, classes) * (result.view.owner != NOWHERE)[..., None]
    return image


def _range(result: "Segmentation", _: ClassSet) -> np.ndarray:
    return heat(1 - np.log1p(result.view.image[0]) / np.float32(np.log1p(FAR)))


def _semantic(result: "Segmentation", classes: ClassSet) -> np.ndarray:
    return classes.palette.take(result.view.paint(classes.indices(result.label)), axis=0)


def _uncertainty(result: "Segmentation", _: ClassSet) -> np.ndarray:
    return heat(result.view.paint(result.predictive))


IMAGES: dict[str, Callable[["Segmentation", ClassSet], np.ndarray]] = {
    "range": _range,
    "semantic": _semantic,
    "uncertainty": _uncertainty,
}
