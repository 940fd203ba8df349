"""A piece of a stored scan, which augmentation changes in place."""

from dataclasses import dataclass

import numpy as np

from ause_ros.training.store import STEP, StoredScan

FLAT, Z, INTENSITY, LABEL = range(4)
NO_ROW = -1


@dataclass
class Patch:
    """`values` is (4, rows, columns) float32, by FLAT, Z, INTENSITY and LABEL.

    FLAT is the distance from the sensor's vertical axis, and 0 where a pixel is empty. Z counts
    from the sensor, which stands at `sensor_z` in the network's input.
    """

    values: np.ndarray
    columns_per_turn: float
    sensor_z: float

    @classmethod
    def cut(cls, scan: StoredScan, rows: np.ndarray, columns: np.ndarray, per_turn: float) -> "Patch":
        """Empty for NO_ROW, and beyond the sides of a view that is not a whole turn."""
        pixels = scan.pixels.take(rows, axis=0).take(columns, axis=1, mode="wrap")
        scales = {"flat": STEP, "z": STEP, "intensity": 1 / 255, "label": 1}
        values = np.stack([pixels[name] * np.float32(scale) for name, scale in scales.items()])
        values[Z] -= np.float32(scan.sensor_z)
        values[:, rows == NO_ROW] = 0
        if (width := scan.pixels.shape[1]) < scan.columns_per_turn:
            values[:, :, (columns < 0) | (columns >= width)] = 0
        return cls(values, per_turn, scan.sensor_z)

    @property
    def labels(self) -> np.ndarray:
        return self.values[LABEL].astype(np.int64)

    def yaw(self) -> np.ndarray:
        """Of each column, in radians from the first."""
        return np.arange(self.values.shape[2], dtype=np.float32) * np.float32(
            -2 * np.pi / self.columns_per_turn
        )

    def image(self, first_yaw: float) -> np.ndarray:
        """As a (5, rows, columns) range view."""
        flat, z, intensity, _ = self.values
        yaw = self.yaw() + np.float32(first_yaw)
        planes = (
            np.sqrt(flat * flat + z * z),
            flat * np.cos(yaw),
            flat * np.sin(yaw),
            z + self.sensor_z,
            intensity,
        )
        return np.stack(planes).astype(np.float32, copy=False) * (flat > 0)


def row_slopes(values: np.ndarray) -> np.ndarray:
    """Each row's rise over run. An empty row's is interpolated, or NaN at the top and bottom."""
    run, rise = values[FLAT].sum(axis=1), (values[Z] * (values[FLAT] > 0)).sum(axis=1)
    if not len(used := np.flatnonzero(run)):
        return np.full(len(run), np.nan)
    return np.interp(np.arange(len(run)), used, rise[used] / run[used], np.nan, np.nan)


def nearest_rows(slopes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted slope, the row that has the nearest; NO_ROW above and below them all."""
    gaps = np.nan_to_num(np.abs(wanted[:, None] - slopes), nan=np.inf)
    reach = np.nanmax(np.abs(np.diff(slopes)), initial=0)
    return np.where(gaps.min(axis=1) <= 0.6 * reach, gaps.argmin(axis=1), NO_ROW)
