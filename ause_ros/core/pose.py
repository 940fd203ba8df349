"""Rigid motions."""

import math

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
    """Columns after a rigid motion. Zeros, which mean no return, become NaN and not a place."""
    x, y, z = xyz
    x = np.where((x == 0) & (y == 0) & (z == 0), np.float32(np.nan), x)
    rows = np.column_stack([rotation, shift]).astype(np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        return [a * x + b * y + c * z + d for a, b, c, d in rows]
