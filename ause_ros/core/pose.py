"""Rigid motions: as six numbers in settings, and as (4, 4) matrices elsewhere."""

import math
from typing import Any

import numpy as np

Pose = tuple[float, float, float, float, float, float]
NO_POSE: Pose = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


def rigid(pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Rotation and translation, with roll, pitch and yaw about the fixed axes, as in ROS."""
    rotation = np.eye(3)
    for (a, b), degrees in zip([(1, 2), (2, 0), (0, 1)], pose[3:], strict=True):
        turn, angle = np.eye(3), math.radians(degrees)
        turn[a, a] = turn[b, b] = math.cos(angle)
        turn[a, b], turn[b, a] = -math.sin(angle), math.sin(angle)
        rotation = turn @ rotation
    return rotation, np.array(pose[:3])


def moved(xyz: list[np.ndarray], rotation: np.ndarray, shift: np.ndarray) -> list[np.ndarray]:
    """The x, y and z columns after a rigid motion. (0, 0, 0) means "no return", and becomes NaN."""
    x, y, z = xyz
    x = np.where((x == 0) & (y == 0) & (z == 0), np.float32(np.nan), x)
    rows = np.column_stack([rotation, shift]).astype(np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        return [a * x + b * y + c * z + d for a, b, c, d in rows]


def matrix_of(position: Any, orientation: Any) -> np.ndarray:
    """(4, 4) from a ROS vector and quaternion. A quaternion of length 0 gives NaN."""
    x, y, z, w = orientation.x, orientation.y, orientation.z, orientation.w
    s = 2 / (x * x + y * y + z * z + w * w or math.nan)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position.x],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position.y],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position.z],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def quaternion(matrix: np.ndarray) -> tuple[float, ...]:
    """The rotation of a (4, 4) pose as x, y, z, w."""
    return tuple(map(float, _rotations().from_matrix(matrix[:3, :3]).as_quat()))


def interpolated(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """The (4, 4) pose at `share` of the way from `first` to `second`, at constant speed and turn rate."""
    if share in (0, 1):
        return second if share else first
    turn = _rotations().from_matrix(first[:3, :3].T @ second[:3, :3]).as_rotvec()
    pose = first + share * (second - first)
    pose[:3, :3] = first[:3, :3] @ _rotations().from_rotvec(share * turn).as_matrix()
    return pose


def _rotations() -> Any:
    from scipy.spatial.transform import Rotation  # slow to import, and few runs need it

    return Rotation
