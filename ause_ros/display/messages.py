"""Markers and statuses as ROS messages, of rclpy's classes or of a bag's."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from ause_ros.display.markers import Drawing, Marker
from ause_ros.display.statuses import Status

DELETEALL = 3


class Messages:
    """`make("std_msgs/Header", frame_id="map")` must give such a message, with defaults for the rest."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self._make = make

    def header(self, stamp: int, frame: str) -> Any:
        sec, nanosec = divmod(stamp, 10**9)
        time = self._make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
        return self._make("std_msgs/Header", stamp=time, frame_id=frame)

    def marker_array(self, drawing: Drawing) -> Any:
        """The markers have no lifetime, so they stay while a bag is paused, until the next array."""
        header = self.header(0, drawing.frame)  # 0 takes the newest transform, which a paused bag still has
        # It has no namespace: in RViz 2, a DELETEALL with one deletes only that namespace.
        markers = [self._make("visualization_msgs/Marker", header=header, action=DELETEALL)]
        for marker in drawing.markers:
            common = {"header": header, "id": len(markers), "frame_locked": drawing.follows_frame}
            markers.append(self._make("visualization_msgs/Marker", **common, **self._fields(marker)))
        return self._make("visualization_msgs/MarkerArray", markers=markers)

    def diagnostic_array(self, statuses: Iterable[Status], stamp: int) -> Any:
        entries = [self._status(status) for status in statuses]
        return self._make("diagnostic_msgs/DiagnosticArray", header=self.header(stamp, ""), status=entries)

    def _fields(self, marker: Marker) -> dict[str, Any]:
        red, green, blue = (channel / 255 for channel in marker.colour)
        half = marker.pitch / 2
        pose = self._make(
            "geometry_msgs/Pose",
            position=self._xyz("Point", (0, 0, 0) if marker.position is None else marker.position),
            orientation=self._make("geometry_msgs/Quaternion", y=math.sin(half), w=math.cos(half)),
        )
        points = [] if marker.points is None else marker.points.tolist()
        return {
            "ns": marker.namespace,
            "type": int(marker.shape),
            "pose": pose,
            "scale": self._xyz("Vector3", marker.scale),
            "color": self._make("std_msgs/ColorRGBA", r=red, g=green, b=blue, a=1.0),
            "points": [self._xyz("Point", point) for point in points],
            "text": marker.text,
        }

    def _xyz(self, kind: str, values: Iterable[float]) -> Any:
        x, y, z = map(float, values)
        return self._make(f"geometry_msgs/{kind}", x=x, y=y, z=z)

    def _status(self, status: Status) -> Any:
        pairs = [self._make("diagnostic_msgs/KeyValue", key=k, value=v) for k, v in status.texts().items()]
        entry = self._make(
            "diagnostic_msgs/DiagnosticStatus", name=status.name, message=status.message, values=pairs
        )
        entry.level = getattr(entry, status.level)  # bytes in rclpy, and a number in a bag
        return entry
