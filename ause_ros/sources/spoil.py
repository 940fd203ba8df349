"""Scans as a worse sensor, or worse weather, would give them. For benchmarks and tests.

Each function takes (N, 4) points with their (N,) labels, and returns new ones. Label 0 is unlabelled.
"""

from collections.abc import Callable

import numpy as np

Labelled = tuple[np.ndarray, np.ndarray]
FOG_RANGE = (1.0, 8.0)  # m


def range_noise(points: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> Labelled:
    """With a deviation of 3 cm along each beam."""
    distance = np.linalg.norm(points[:, :3], axis=1)
    return _at_range(points, distance + rng.normal(0, 0.03, len(points))), labels


def no_intensity(points: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> Labelled:
    return points * np.array([1, 1, 1, 0], np.float32), labels


def fourth_beams(points: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Every fourth beam alone, of a scan that lists one beam after another, as KITTI's do."""
    turn = np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi)
    kept = np.cumsum(np.diff(turn, prepend=0) < -np.pi) % 4 == 0
    return points[kept], labels[kept]


def fog(points: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> Labelled:
    """A fifth of the returns come from 1 to 8 m away instead, and have no label."""
    scattered = rng.random(len(points)) < 0.2
    distance = np.where(
        scattered, rng.uniform(*FOG_RANGE, len(points)), np.linalg.norm(points[:, :3], axis=1)
    )
    return _at_range(points, distance), labels * ~scattered


SPOILERS: dict[str, Callable[[np.ndarray, np.ndarray, np.random.Generator], Labelled]] = {
    "range noise": range_noise,
    "no intensity": no_intensity,
    "every fourth beam": fourth_beams,
    "fog": fog,
}


def _at_range(points: np.ndarray, distance: np.ndarray) -> np.ndarray:
    moved = points.copy()
    moved[:, :3] *= (distance / np.maximum(np.linalg.norm(points[:, :3], axis=1), 1e-6))[:, None]
    return moved
