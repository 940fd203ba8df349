"""Messages for a bag. rosbags' classes have no defaults, so they are made here from the definitions."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype

from ause_ros.display.messages import Messages
from ause_ros.sources.messages import STORE, TYPES


def make(kind: str, **fields: Any) -> Any:
    """A message such as `std_msgs/Header`. Fields that are not given are zero or empty."""
    name = kind.replace("/", "/msg/")
    return TYPES[name](**{**_defaults(name), **fields})


MESSAGES = Messages(make)


def image_message(rgb: np.ndarray, header: Any) -> Any:
    height, width, _ = rgb.shape
    layout = {"height": height, "width": width, "encoding": "rgb8", "step": 3 * width}
    return make("sensor_msgs/Image", header=header, data=rgb.ravel(), **layout)


@cache
def _defaults(name: str) -> dict[str, Any]:
    _, fields = STORE.fielddefs[name]
    return {field: _default(*description) for field, description in fields}


def _default(node: Nodetype, detail: Any) -> Any:
    if node == Nodetype.NAME:
        return TYPES[detail](**_defaults(detail))
    if node == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    (item, item_detail), _ = detail
    return np.zeros(0, item_detail[0]) if item == Nodetype.BASE else []
