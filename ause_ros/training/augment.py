"""New scenes from few scans. All of it happens in the range view, where occlusion is a minimum.

A patch is (4, H, columns) float32: distance from the axis (0 where empty), z, intensity, class index.
"""

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.segmentation.projection import Projection
from ause_ros.training.recipe import Augmentation
from ause_ros.training.store import STEP, ScanStore

FLAT, Z, INTENSITY, INDEX = range(4)
KERBS = 0.3  # the share of crops that get one
PASTE_DEGREES = (10, 45)
RANGE_NOISE, INTENSITY_NOISE = 0.015, 0.04


class Crops:
    """Draws augmented crops from a store."""

    def __init__(
        self,
        store: ScanStore,
        projection: Projection,
        classes: ClassSet,
        columns: int,
        settings: Augmentation,
    ) -> None:
        self.store, self.projection, self.columns, self.settings = (store, projection, columns, settings)
        self.classes = len(classes)
        self.objects = [c for c in map(classes.index, settings.paste) if store.present[:, c].any()]
        self.kerb = [classes.index(name) for name in settings.kerb]
        rows = np.arange(projection.height) + 0.5
        self.slopes = np.tan(np.radians(projection.fov_up - rows * projection.row_pitch).clip(-1.5, 1.5))

    def __call__(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A (5, H, columns) range view and its (H, columns) class indices."""
        patch = self._scene(rng)
        if self.kerb and rng.random() < KERBS:
            self._add_kerb(patch, rng)
        if rng.random() < self.settings.mix:
            self._mix(patch, self._scene(rng), rng)
        for _ in range(rng.poisson(self.settings.pastes) if self.objects else 0):
            self._paste(patch, rng)
        self._remount(patch, rng)
        self._relight(patch, rng)
        if rng.random() < self.settings.sparse:
            self._thin(patch, rng)
        return self._as_image(patch, rng), patch[INDEX].astype(np.int64)

    def _scene(self, rng: np.random.Generator) -> np.ndarray:
        scan = self.store[int(rng.integers(len(self.store)))]
        zoom = self.settings.zoom * (rng.random() < 0.6)
        return self._window(scan, int(rng.integers(scan.shape[1])), self.columns, zoom, rng)

    def _window(
        self, scan: np.ndarray, centre: int, columns: int, zoom: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Perhaps mirrored, and brought nearer or further with every height as it was."""
        nearer = np.exp(rng.uniform(-zoom, zoom))
        stretch = nearer * np.exp(rng.uniform(-zoom, zoom) / 2) * rng.choice([-1, 1])
        column = np.rint(centre + (np.arange(columns) - columns // 2) / stretch).astype(int)
        pitch = np.degrees(np.arctan(self.slopes / nearer))
        row = np.floor((self.projection.fov_up - pitch) / self.projection.row_pitch).astype(int)
        pixels = scan.take(row, axis=0, mode="clip").take(column, axis=1, mode="wrap")
        scales = {"flat": STEP / nearer, "z": STEP, "intensity": 1 / 255, "index": 1}
        patch = np.stack([pixels[name] * np.float32(scale) for name, scale in scales.items()])
        if nearer > 1:  # repeated pixels would be smoother than any real surface
            grain = rng.standard_normal((2, *pixels.shape), np.float32) * np.sqrt(1 - nearer**-2)
            patch[FLAT] += grain[0] * RANGE_NOISE * (patch[FLAT] > 0.1)
            patch[INTENSITY] += grain[1] * INTENSITY_NOISE
        patch[:, (row < 0) | (row >= len(scan))] = 0
        return patch

    def _add_kerb(self, patch: np.ndarray, rng: np.random.Generator) -> None:
        """Raise the road beyond a line, so that a kerb makes a pavement, and not its width or texture."""
        road, pavement = self.kerb
        yaw = (np.arange(self.columns) - rng.uniform(0, self.columns)) * 2 * np.pi / self.projection.width
        beyond = patch[FLAT] * np.cos(yaw) / rng.uniform(1.5, 6)
        raised = (patch[INDEX] == road) & (beyond > 1) & (patch[Z] < -0.5)
        # Each beam ends sooner: on the kerb's face, or on its top.
        patch[: Z + 1, raised] *= np.maximum(
            1 / beyond[raised], 1 + rng.uniform(0.04, 0.15) / patch[Z, raised]
        )
        patch[INTENSITY, raised] *= rng.uniform(0.95, 1.4)
        patch[INDEX, raised] = pavement

    def _mix(self, patch: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> None:
        """Swap in a sector of another scan, or every other band of its beams."""
        if rng.random() < 0.6:
            first, last = np.sort(rng.integers(self.columns, size=2))
            patch[:, :, first:last] = other[:, :, first:last]
        else:
            height = patch.shape[1]
            band = np.arange(height) * rng.integers(2, 6) // height % 2 == 1
            patch[:, band] = other[:, band]

    def _paste(self, patch: np.ndarray, rng: np.random.Generator) -> None:
        """Cut out the objects around one of a random class, and set them into the scene."""
        wanted = rng.choice(self.objects)
        scan = self.store[int(rng.choice(np.flatnonzero(self.store.present[:, wanted])))]
        centre = rng.choice(np.flatnonzero((scan["index"] == wanted).any(axis=0)))
        columns = int(rng.integers(*PASTE_DEGREES) * self.projection.width / 360)
        columns = min(max(columns, 1), self.columns - 1)
        donor = self._window(scan, centre, columns, 2 * self.settings.zoom, rng)
        first = rng.integers(self.columns - columns)
        scene = patch[:, :, first : first + columns]
        in_front = (donor[FLAT] < scene[FLAT]) | (scene[FLAT] == 0)
        np.copyto(scene, donor, where=np.isin(donor[INDEX], self.objects) & in_front)

    def _remount(self, patch: np.ndarray, rng: np.random.Generator) -> None:
        """Another mounting height and tilt, a scene of another size, and range noise."""
        height, flat = self.settings.height, patch[FLAT]
        left, right = rng.normal(0, height / 12, 2)
        tilt = np.linspace(left, right, self.columns, dtype=np.float32)
        patch[Z] += np.float32(rng.normal(0, height)) + tilt * flat
        noise = rng.standard_normal(flat.shape, np.float32) * np.float32(rng.uniform(0, height / 15))
        patch[: Z + 1] *= np.float32(np.exp(rng.normal(0, height / 3))) + noise / np.maximum(flat, 1)

    def _relight(self, patch: np.ndarray, rng: np.random.Generator) -> None:
        """Other gains: for the sensor, for each beam, and for each class's material."""
        spread, intensity = self.settings.intensity, patch[INTENSITY]
        by_class = np.exp(rng.normal(0, spread, self.classes + 1)).astype(np.float32)
        by_beam = np.exp(rng.normal(rng.normal(0, spread), spread / 3, (len(intensity), 1)))
        intensity *= by_class[patch[INDEX].astype(np.uint8)] * by_beam.astype(np.float32)
        intensity += rng.standard_normal(intensity.shape, np.float32) * rng.uniform(0, spread / 8)
        intensity.clip(0, 1, out=intensity)

    def _thin(self, patch: np.ndarray, rng: np.random.Generator) -> None:
        """As a sensor with fewer beams, or fewer columns, would see it."""
        for axis, widest in (1, 4.0), (2, 2.2):
            position = np.arange(patch.shape[axis] + 1) / rng.uniform(1, widest) + rng.random()
            patch.swapaxes(1, axis)[:, np.diff(position.astype(int)) == 0] = 0

    def _as_image(self, patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        flat, z, intensity, _ = patch
        yaw = rng.uniform(-np.pi, np.pi) - np.arange(self.columns) * 2 * np.pi / self.projection.width
        x, y = flat * np.cos(yaw, dtype=np.float32), flat * np.sin(yaw, dtype=np.float32)
        return np.stack([np.sqrt(flat * flat + z * z), x, y, z, intensity]) * (flat > 0)
