"""New scenes from few scans, made in the range view, where the nearest return wins each pixel."""

from itertools import takewhile

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.training import ground, sensor_effects
from ause_ros.training.labels import LabelTable
from ause_ros.training.patch import FLAT, INTENSITY, NO_ROW, Patch, Z, nearest_rows, row_slopes
from ause_ros.training.recipe import Augmentation
from ause_ros.training.store import STEP, ScanStore, StoredScan

KERBS, LAWNS, PATHS = 0.2, 0.3, 0.5  # the shares of crops that get one
PASTE_METRES = (2.0, 9.0)  # the width of what is cut out around an object
HEIGHTS, HEIGHT_SHARES = (64, 32, 16), (0.4, 0.48, 0.12)  # rows of a crop, for a network that takes any
LEAST_OBJECT = 15  # pixels of a label, for a scan to be pasted from


class Crops:
    """Draws augmented crops from a store. `shares` weigh the sources.

    With `any_sensor`, a crop takes some of a scan's rows and columns and closes them up, which is
    how another sensor would have seen the scene. Otherwise it keeps the scan's projection.
    """

    def __init__(
        self,
        store: ScanStore,
        shares: np.ndarray,
        classes: ClassSet,
        table: LabelTable,
        settings: Augmentation,
        any_sensor: bool,
    ) -> None:
        self.store, self.settings, self.any_sensor = store, settings, any_sensor
        self._odds = shares[store.sources] / np.bincount(store.sources)[store.sources]
        known = [classes.index(name) for name in settings.paste if name in classes.names]
        self._pasted = table.within(known)
        self._objects = [c for c in known if (store.pixel_counts[:, c] >= LEAST_OBJECT).any()]
        self._ground = [classes.index(name) for name in takewhile(classes.names.__contains__, settings.kerb)]
        self._members = table.members

    def height(self, rng: np.random.Generator) -> int:
        """The rows of the crops in one batch."""
        most = int(self.store.rows.max())
        if not self.any_sensor:
            return most
        height = int(rng.choice(HEIGHTS, p=HEIGHT_SHARES))
        return min(height, max((h for h in HEIGHTS if 0.75 * h <= most), default=HEIGHTS[-1]))

    def __call__(
        self, rows: int, columns: int, rng: np.random.Generator, paving: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """A (5, rows, columns) range view and its (rows, columns) labels."""
        settings, patch = self.settings, self._scene(rows, columns, rng)
        if len(self._ground) >= 2:
            self._change_ground(patch, rng, paving)
        for _ in range(rng.poisson(settings.pastes) if self._objects else 0):
            self._paste(patch, rng)
        if rng.random() < settings.mix:
            other, (first, last) = self._scene(rows, columns, rng), np.sort(rng.integers(columns, size=2))
            other.values[Z] += np.float32(other.sensor_z - patch.sensor_z)
            patch.values[:, :, first:last] = other.values[:, :, first:last]
        self._sense(patch, rng)
        return patch.image(rng.uniform(-np.pi, np.pi)), patch.labels

    def _sense(self, patch: Patch, rng: np.random.Generator) -> None:
        settings = self.settings
        if settings.noise and rng.random() < 0.3:
            sensor_effects.smooth(patch, rng)
        sensor_effects.remount(patch, settings.height, rng)
        sensor_effects.add_range_noise(patch, settings.noise, rng)
        sensor_effects.relight(patch, settings.intensity, rng)
        if rng.random() < settings.fog:
            sensor_effects.add_fog(patch, rng)
        if rng.random() < settings.no_intensity:
            patch.values[INTENSITY] = 0.5 if self.any_sensor else 0  # the rank of a constant
        if rng.random() < settings.sparse:
            (sensor_effects.lose_returns if self.any_sensor else sensor_effects.thin)(patch, rng)

    def _scene(self, rows: int, columns: int, rng: np.random.Generator) -> Patch:
        """Perhaps mirrored, and brought nearer or further with every height as it was."""
        odds = self._odds * (self.store.rows >= min(0.75 * rows, self.store.rows.max()))
        scan = self.store[int(rng.choice(len(odds), p=odds / odds.sum()))]
        zoom = self.settings.zoom * (rng.random() < 0.7)
        nearer = np.exp(rng.uniform(-zoom, zoom))
        centre = int(rng.choice(np.flatnonzero(scan.pixels["label"].any(axis=0))))
        if self.any_sensor:
            step = max(scan.columns_per_turn / rng.uniform(800, 2800), 1)
            chosen, per_turn = _some_rows(len(scan.pixels), rows, rng), scan.columns_per_turn / step / nearer
        else:
            slopes = row_slopes(_window(scan, np.arange(rows), centre, 64, 16, 1).values)
            step, per_turn = np.exp(rng.uniform(-zoom, zoom) / 2) / nearer, scan.columns_per_turn
            chosen = nearest_rows(slopes, slopes / nearer) if zoom else np.arange(rows)
        patch = _window(scan, chosen, centre, columns, step * rng.choice([-1, 1]), per_turn)
        patch.values[FLAT] /= nearer
        return patch

    def _change_ground(self, patch: Patch, rng: np.random.Generator, paving: bool) -> None:
        road, sidewalk, *lawn = self._ground
        if rng.random() < KERBS:
            ground.add_kerb(patch, self._members[patch.labels, road - 1], sidewalk, rng)
        if lawn and rng.random() < LAWNS:
            ground.plant_lawn(patch, patch.labels == sidewalk, lawn[0], rng)
        elif lawn and paving and rng.random() < PATHS:
            ground.pave(patch, patch.labels == lawn[0], sidewalk, rng)

    def _paste(self, patch: Patch, rng: np.random.Generator) -> None:
        """Cut out the objects around one of a random class, and set them into the scene."""
        wanted = rng.choice(self._objects)
        odds = np.sqrt(
            self.store.pixel_counts[:, wanted] * (self.store.pixel_counts[:, wanted] >= LEAST_OBJECT)
        )
        scan = self.store[int(rng.choice(len(odds), p=odds / odds.sum()))]
        seed = rng.choice(np.flatnonzero(scan.pixels["label"] == wanted))
        distance, centre = max(scan.pixels["flat"].flat[seed] * STEP, 1), seed % scan.pixels.shape[1]
        donor_slopes = row_slopes(_window(scan, np.arange(len(scan.pixels)), centre, 16, 4, 1).values)
        slopes, width = row_slopes(patch.values[:, :, ::8]), patch.values.shape[2]
        # No nearer than where its pixels would have to be repeated.
        nearest = min(scan.columns_per_turn / patch.columns_per_turn, _pitch(slopes) / _pitch(donor_slopes))
        nearer = min(np.exp(rng.uniform(-1, 2) * self.settings.zoom), 1.3 * nearest)
        columns = int(rng.uniform(*PASTE_METRES) * nearer / distance * patch.columns_per_turn / (2 * np.pi))
        if not (columns := min(columns, width - 1)) >= 2:
            return
        lift = patch.sensor_z - scan.sensor_z
        rows = nearest_rows(donor_slopes, slopes / nearer + lift / distance)
        step = scan.columns_per_turn / patch.columns_per_turn / nearer * rng.choice([-1, 1])
        donor = _window(scan, rows, centre, columns, step, patch.columns_per_turn)
        donor.values[FLAT] /= nearer
        donor.values[Z] -= np.float32(lift)
        first = rng.integers(width - columns)
        scene = patch.values[:, :, first : first + columns]
        in_front = (donor.values[FLAT] < scene[FLAT]) | (scene[FLAT] == 0)
        np.copyto(scene, donor.values, where=self._pasted[donor.labels] & in_front)


def _window(
    scan: StoredScan, rows: np.ndarray, centre: int, columns: int, step: float, per_turn: float
) -> Patch:
    chosen = np.rint(centre + (np.arange(columns) - columns // 2) * step).astype(int)
    return Patch.cut(scan, rows, chosen, per_turn)


def _some_rows(available: int, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """A sensor's beams among a scan's rows: evenly spaced, or denser in the middle. NO_ROW fills it up."""
    if available <= wanted:
        return np.append(np.arange(available), np.full(wanted - available, NO_ROW))
    widest = available / wanted
    step = widest ** (rng.random() ** 0.4)
    uneven = np.abs(np.arange(wanted) / wanted - rng.uniform(0.1, 0.5)) ** rng.choice([0, 0, 1, 2])
    places = np.cumsum(1 + (step - 1) * uneven / uneven.mean())
    places -= places[0]
    return (places + rng.uniform(0, available - places[-1] - 1e-6)).astype(int)


def _pitch(slopes: np.ndarray) -> float:
    """The mean step between rows."""
    known = slopes[~np.isnan(slopes)]
    return max(float(np.ptp(known)) / len(known), 1e-3) if len(known) else 1e-3
