"""TF without ROS. The nodes feed the tree from topics, and the readers from bags and files."""

import re
import threading
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ause_ros.core.cloud import nanoseconds
from ause_ros.core.errors import InputError
from ause_ros.core.pose import interpolated, matrix_of

Transform = tuple[str, str, np.ndarray, int | None]  # parent, child, matrix, stamp (None: static)
EXTRAPOLATION = 10**8  # ns for which a motion is continued beyond its first and last sample
MAX_GAP = 10**10  # ns between two samples, beyond which the motion between them is unknown
_VEHICLE = re.compile(r"(.*/)?(base_link|base_footprint|base|body|chassis|vehicle|ego_vehicle)")
_LIDAR = re.compile(r"lidar|velodyne|velo_link|vlp|hesai|pandar|livox|ouster|robosense", re.IGNORECASE)
_ACCESSORY = re.compile(r"base|mount|imu|cam|optical", re.IGNORECASE)
_LOCK = threading.RLock()  # not one a tree, so that a tree can be pickled


@dataclass
class _Link:
    """A frame's pose in its parent. A static link has one matrix and no stamps."""

    parent: str
    stamps: list[int] = field(default_factory=list)
    matrices: list[np.ndarray] = field(default_factory=list)

    def at(self, stamp: int) -> np.ndarray | None:
        stamps = self.stamps
        if stamps and not stamps[0] - EXTRAPOLATION <= stamp <= stamps[-1] + EXTRAPOLATION:
            return None
        if len(stamps) < 2:
            return self.matrices[0]
        after = min(max(bisect_left(stamps, stamp), 1), len(stamps) - 1)
        if stamps[after] - stamps[after - 1] > MAX_GAP:
            near = [at for at in (after - 1, after) if abs(stamps[at] - stamp) <= EXTRAPOLATION]
            return self.matrices[near[0]] if near else None
        share = (stamp - stamps[after - 1]) / (stamps[after] - stamps[after - 1])
        return interpolated(self.matrices[after - 1], self.matrices[after], share)


class TransformTree:
    """Static and stamped transforms between named frames, as (4, 4) float64 matrices.

    Stamps are in nanoseconds. Only the last `history` seconds of each link are kept, or all of it
    by default. One thread may add while others look up.
    """

    def __init__(self, history: float = float("inf")) -> None:
        self._history = history * 1e9
        self._links: dict[str, _Link] = {}  # by child frame

    def __bool__(self) -> bool:
        return bool(self._links)

    def add(self, parent: str, child: str, matrix: np.ndarray, stamp: int | None = None) -> None:
        """The pose of `child` in `parent`, which is static without a `stamp`.

        As in tf2, a transform that is not finite is dropped, and a new parent replaces the old one.
        """
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if not (parent and child and parent != child and np.isfinite(matrix).all()):
            return
        with _LOCK:
            if stamp is None:
                self._links[child] = _Link(parent, [], [matrix])
                return
            link = self._links.get(child)
            restarted = link and link.stamps and stamp < link.stamps[-1] - self._history  # a bag looped
            if link is None or link.parent != parent or not link.stamps or restarted:
                link = self._links[child] = _Link(parent)
            at = bisect_left(link.stamps, stamp)
            replaced = slice(at, at + link.stamps[at : at + 1].count(stamp))
            link.stamps[replaced], link.matrices[replaced] = [stamp], [matrix]
            expired = bisect_left(link.stamps, link.stamps[-1] - self._history)
            del link.stamps[:expired], link.matrices[:expired]

    def add_tf(self, message: Any, static: bool) -> None:
        """A tf2_msgs/TFMessage, from rclpy or from a bag."""
        for item in message.transforms:
            matrix = matrix_of(item.transform.translation, item.transform.rotation)
            stamp = None if static else nanoseconds(item.header.stamp)
            self.add(item.header.frame_id, item.child_frame_id, matrix, stamp)

    def add_odometry(self, message: Any) -> None:
        """A nav_msgs/Odometry. Use it only where TF gives no pose, or the two replace each other."""
        pose, header = message.pose.pose, message.header
        child, stamp = message.child_frame_id or "base_link", nanoseconds(header.stamp)
        with _LOCK:
            body = self._rigid_root(child)  # a frame has one parent, and `child` may have a static one
            offset = self.lookup(child, body, stamp)
            if offset is not None:
                self.add(header.frame_id, body, matrix_of(pose.position, pose.orientation) @ offset, stamp)

    def lookup(self, target: str, source: str, stamp: int) -> np.ndarray | None:
        """The matrix that takes points from `source` to `target`, or None if it is not known then."""
        with _LOCK:
            ups, downs = self._ancestry(source), self._ancestry(target)
            common = next((frame for frame in ups if frame in downs), None)
            if common is None:
                return None
            up, down = (self._chain(frames[: frames.index(common)], stamp) for frames in (ups, downs))
        return None if up is None or down is None else np.linalg.inv(down) @ up

    def fixed_frame(self, frame: str) -> str | None:
        """The outermost frame in which `frame` moves, such as map or odom."""
        with _LOCK:
            for child in reversed(self._ancestry(frame)[:-1]):
                link = self._links[child]
                if _VEHICLE.fullmatch(link.parent):
                    break  # what follows moves on the vehicle, and not through the world
                if link.stamps:
                    return link.parent
        return None

    def pose(self, frame: str, stamp: int) -> np.ndarray | None:
        """The pose of `frame` in its `fixed_frame`, or None if it is not known then."""
        fixed = self.fixed_frame(frame)
        return self.lookup(fixed, frame, stamp) if fixed else None

    def sensor_frame(self, frame: str) -> str | None:
        """For a cloud in a vehicle's frame: the vehicle's LiDAR, if it plainly has just one."""
        if not _VEHICLE.fullmatch(frame.lstrip("/")):
            return None
        with _LOCK:
            body = self._rigid_root(frame)
            frames = {*self._links, body}
            named = [f for f in frames if _LIDAR.search(f) and not _ACCESSORY.search(f.rpartition("/")[2])]
            lidars = [lidar for lidar in named if self._rigid_root(lidar) == body]
        return lidars[0] if len(lidars) == 1 else None

    def mount(self, frame: str, stamp: int, sensor_frame: str = "") -> np.ndarray | None:
        """The sensor's pose in a cloud's `frame`. None: nothing says that the sensor is elsewhere.

        A `sensor_frame` that is given, but not linked to `frame`, is an error.
        """
        sensor = sensor_frame.lstrip("/") or self.sensor_frame(frame)
        if not sensor or sensor == frame.lstrip("/"):
            return None
        if (mount := self.lookup(frame, sensor, stamp)) is None:
            with _LOCK:
                known = sorted({name for child, link in self._links.items() for name in (child, link.parent)})
            raise InputError(
                f"TF does not link sensor.frame {sensor!r} to the cloud's frame {frame!r} at this stamp "
                f"(TF frames: {', '.join(known) or 'none'}): publish the transform, or set sensor.pose"
            )
        return mount

    def snapshot(self, stamp: int) -> list[Transform]:
        """Every link that is known at `stamp`, as the arguments of `add`."""
        with _LOCK:
            return [
                (link.parent, child, matrix, stamp if link.stamps else None)
                for child, link in self._links.items()
                if (matrix := link.at(stamp)) is not None
            ]

    def _ancestry(self, frame: str) -> list[str]:
        """`frame`, its parent, and so on to the root."""
        frames = [frame.lstrip("/")]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

    def _rigid_root(self, frame: str) -> str:
        """The outermost frame that `frame` is fixed to by static links."""
        *children, root = self._ancestry(frame)
        return next((child for child in children if self._links[child].stamps), root)

    def _chain(self, frames: list[str], stamp: int) -> np.ndarray | None:
        product = np.eye(4)
        for frame in frames:
            if (matrix := self._links[frame].at(stamp)) is None:
                return None
            product = matrix @ product
        return product
