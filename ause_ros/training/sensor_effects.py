"""Augmentation of how a scene is sensed: mounting, noise, intensity, lost returns and fog."""

import numpy as np

from ause_ros.segmentation.view.projection import GROUND_Z
from ause_ros.sources.spoil import FOG_RANGE
from ause_ros.training.patch import FLAT, INTENSITY, LABEL, Patch, Z


def remount(patch: Patch, deviation: float, rng: np.random.Generator) -> None:
    """Ground at another height and tilt, and a scene of another size."""
    flat = patch.values[FLAT]
    left, right = rng.normal(0, deviation / 10, 2)
    tilt = np.linspace(left, right, flat.shape[1], dtype=np.float32)
    patch.values[Z] += tilt * flat
    size = np.exp(rng.normal(0, deviation / 2))
    patch.values[: Z + 1] *= np.float32(size)
    ground_below = patch.sensor_z - GROUND_Z
    patch.sensor_z += float(ground_below * (size - 1) + rng.normal(0, deviation))


def smooth(patch: Patch, rng: np.random.Generator) -> None:
    """As a sensor with less range noise would see it: each pixel moves towards its neighbours in the row."""
    geometry = patch.values[: Z + 1]
    flat = geometry[FLAT]
    bend = (flat[:, :-2] + flat[:, 2:]) / 2 - flat[:, 1:-1]
    share = np.where(np.abs(bend) < 0.05, bend / np.maximum(flat[:, 1:-1], 1), 0)
    geometry[:, :, 1:-1] *= 1 + np.float32(rng.uniform(0.4, 0.7)) * share


def add_range_noise(patch: Patch, most: float, rng: np.random.Generator) -> None:
    """Along each beam, with a deviation of up to `most` metres, and an offset for each beam."""
    flat, deviation = patch.values[FLAT], np.float32(most * rng.random() ** 3)
    offsets = rng.normal(0, most * rng.random() ** 3 / 2, (len(flat), 1)).astype(np.float32)
    noise = rng.standard_normal(flat.shape, np.float32) * deviation + offsets
    patch.values[: Z + 1] *= 1 + noise / np.maximum(flat, 1)


def relight(patch: Patch, spread: float, rng: np.random.Generator) -> None:
    """Other gains: for the sensor, for each beam, and for each label's material."""
    intensity, labels = patch.values[INTENSITY], patch.labels
    by_label = np.exp(rng.normal(0, spread, labels.max() + 1)).astype(np.float32)
    by_beam = np.exp(rng.normal(rng.normal(0, spread), spread * rng.random() / 2, (len(intensity), 1)))
    intensity *= by_label[labels] * by_beam.astype(np.float32)
    intensity += rng.standard_normal(intensity.shape, np.float32) * np.float32(spread * rng.random() ** 2)
    intensity.clip(0, 1, out=intensity)


def lose_returns(patch: Patch, rng: np.random.Generator) -> None:
    """Up to a third of them, at random."""
    patch.values *= rng.random(patch.values.shape[1:], np.float32) > rng.random() ** 2 / 3


def thin(patch: Patch, rng: np.random.Generator) -> None:
    """As a sensor with fewer beams, or fewer columns, fills a fixed projection."""
    for axis, widest in (1, 4.0), (2, 2.2):
        position = np.arange(patch.values.shape[axis] + 1) / rng.uniform(1, widest) + rng.random()
        patch.values.swapaxes(1, axis)[:, np.diff(position.astype(int)) == 0] = 0


def add_fog(patch: Patch, rng: np.random.Generator) -> None:
    """Some beams return from the air near the sensor. Those points have no label."""
    values = patch.values
    scattered = (rng.random(values.shape[1:], np.float32) < rng.uniform(0.03, 0.3)) & (values[FLAT] > 0)
    distance = np.hypot(values[FLAT, scattered], values[Z, scattered])
    fog = rng.uniform(FOG_RANGE[0], rng.uniform(0.6, 1.5) * FOG_RANGE[1], len(distance))
    values[: Z + 1, scattered] *= fog / distance
    values[INTENSITY, scattered] *= rng.choice([rng.random(), 1])
    values[LABEL, scattered] = 0
