"""Augmentation of the ground, so that a class is told by its kerb and surface, and not by its place."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from ause_ros.training.patch import FLAT, INTENSITY, LABEL, Patch, Z


def add_kerb(patch: Patch, road: np.ndarray, sidewalk: int, rng: np.random.Generator) -> None:
    """Raise the `road` pixels beyond a line, and label them `sidewalk`."""
    values, beyond = patch.values, _distance_across(patch, rng) / rng.uniform(1.5, 7)
    raised = road & (beyond > 1) & (values[Z] < -0.5)
    # Each beam ends sooner: on the kerb's face, or on its top.
    on_top = 1 + rng.uniform(0.06, 0.17) / values[Z, raised]
    values[: Z + 1, raised] *= np.maximum(1 / beyond[raised], on_top)
    values[INTENSITY, raised] *= rng.uniform(0.95, 1.6)
    values[LABEL, raised] = sidewalk


def plant_lawn(patch: Patch, paved: np.ndarray, terrain: int, rng: np.random.Generator) -> None:
    """Turn `paved` pixels into mown grass: all, or all but a path. Grass is bright, and a little rough."""
    values, lawn = patch.values, paved & (patch.values[Z] < -0.5)
    if lawn.any() and rng.random() < 0.6:
        across = _distance_across(patch, rng)
        lawn &= np.abs(across - rng.choice(across[lawn])) > rng.uniform(0.5, 1.2)
    grain = rng.standard_normal((2, len(lawn), lawn.shape[1] + 2), np.float32)
    tufts, speckle = ((grain[..., :-2] + grain[..., 1:-1] + grain[..., 2:]) / np.sqrt(3))[:, lawn]
    values[: Z + 1, lawn] *= 1 + (rng.uniform(0, 0.04) + rng.uniform(0.002, 0.012) * tufts) / values[Z, lawn]
    old = values[INTENSITY, lawn]
    values[INTENSITY, lawn] = old + (1 - old) * (rng.uniform(0.35, 0.85) + 0.15 * speckle).clip(0, 1)
    values[LABEL, lawn] = terrain


def pave(patch: Patch, terrain: np.ndarray, sidewalk: int, rng: np.random.Generator) -> None:
    """Turn a band of the `terrain` pixels into sidewalk, which is smooth and may be as bright as grass."""
    values, terrain = patch.values, terrain & (patch.values[Z] < -0.5)
    if not terrain.any():
        return
    across, columns = _distance_across(patch, rng), int(rng.integers(9, 25))
    path = terrain & (np.abs(across - rng.choice(across[terrain])) < rng.uniform(0.7, 3))
    sums = uniform_filter1d(np.stack([values[Z], values[INTENSITY], np.ones_like(across)]) * terrain, columns)
    z, intensity = sums[:2, path] / sums[2, path]
    grain = rng.standard_normal((2, len(z)))
    values[: Z + 1, path] *= (z + rng.uniform(0.0005, 0.0025) * grain[0]) / values[Z, path]
    speckle = rng.uniform(0.2, 0.7) * (values[INTENSITY, path] - intensity) + 0.02 * grain[1]
    values[INTENSITY, path] = rng.uniform(0.55, 1.1) * intensity + speckle
    values[LABEL, path] = sidewalk


def _distance_across(patch: Patch, rng: np.random.Generator) -> np.ndarray:
    """Each pixel's distance from the sensor along a random direction within the patch."""
    yaw = patch.yaw()
    across: np.ndarray = patch.values[FLAT] * np.cos(yaw - rng.choice(yaw))
    return across
