"""SemanticKITTI's files: sequences in, predictions out and in again."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ause_ros.core.cloud import XYZ, Cloud, check_size
from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.core.scan import Fault, Scan
from ause_ros.core.transforms import TransformTree

FRAME = "velodyne"
PERIOD = 10**8  # ns between frames, where times.txt is missing
EPOCH = 10**18  # the first stamp; ROS tools read a stamp of 0 as "the latest"
SEQUENCE_GAP = 10**13  # ns, so that no two sequences share a stamp


class KittiSequence:
    """A folder with `velodyne/`, and perhaps `labels/` and `times.txt`."""

    def __init__(self, folder: Path, labels: Path | None, predictions: Path | None = None) -> None:
        self.name = folder.resolve().name
        self.warnings: list[str] = []
        self._files = sorted(
            (file for file in (folder / "velodyne").glob("*.bin") if not file.name.startswith(".")),
            key=lambda file: (len(file.stem), file.stem),
        )
        if not self._files:
            raise InputError(f"{folder / 'velodyne'} holds no .bin scans")
        self._labels, self._predictions = labels, predictions
        self.labelled, self.recorded = (bool(labels and any(labels.glob("*.label"))), bool(predictions))
        start = EPOCH + (int(self.name) % 10**4 * SEQUENCE_GAP if self.name.isdecimal() else 0)
        offsets = _offsets(folder / "times.txt", [file.stem for file in self._files])
        self._stamps = [start + offset for offset in offsets]
        self._transforms = TransformTree()
        if (folder / "poses.txt").exists() and (folder / "calib.txt").exists():
            poses = _poses(folder)
            for file, stamp in zip(self._files, self._stamps, strict=True):
                self._transforms.add("map", FRAME, poses[int(file.stem)], stamp)

    def __len__(self) -> int:
        return len(self._files)

    def read(self, start: int = 0, stop: int | None = None) -> Iterator[Scan | Fault]:
        for file, stamp in zip(self._files[start:stop], self._stamps[start:stop], strict=True):
            try:
                yield self._scan(file, stamp)
            except (InputError, OSError) as error:
                yield Fault(file.stem, str(error))

    def _scan(self, file: Path, stamp: int) -> Scan:
        size = file.stat().st_size
        if size % 16:
            raise InputError(f"{file} has {size} bytes, which is not whole points of 16 bytes")
        check_size(size // 16)
        columns = np.fromfile(file, "<f4").reshape(-1, 4).T
        points = Cloud(dict(zip((*XYZ, "intensity"), columns, strict=True)), stamp, FRAME)
        labels = labelled(points, self._labels / f"{file.stem}.label") if self._labels else None
        if self._predictions:
            points = with_predictions(points, self._predictions, file.stem)
        return Scan(file.stem, points, labels, self._transforms.pose(FRAME, stamp), self._transforms)


def labelled(points: Cloud, file: Path) -> Cloud | None:
    """The points with the labels in `file`, if there is such a file."""
    return points.with_fields(label=_read_labels(file, len(points))) if file.exists() else None


def save_predictions(predictions: Cloud, folder: Path, name: str) -> None:
    """`predictions/NAME.label` as the official evaluator reads it, and `uncertainty/NAME.npy`."""
    rest = {key: column for key, column in predictions.fields.items() if key not in (*XYZ, "label")}
    with replacing(folder / "uncertainty" / f"{name}.npy") as draft:
        np.save(draft, np.rec.fromarrays(list(rest.values()), names=list(rest)))  # type: ignore[call-overload]
    with replacing(folder / "predictions" / f"{name}.label") as draft:
        predictions.field("label").astype("<u4").tofile(draft)


def with_predictions(points: Cloud, folder: Path, name: str) -> Cloud:
    """The inverse of `save_predictions`."""
    label = _read_labels(folder / "predictions" / f"{name}.label", len(points))
    file = folder / "uncertainty" / f"{name}.npy"
    try:
        rest = np.load(file)
    except (ValueError, EOFError) as error:
        raise InputError(f"{file} is not a whole NumPy file: {error}") from error
    if rest.shape != label.shape or not rest.dtype.names:
        raise InputError(f"{file} must hold {len(points)} records with named fields, one a point")
    fields = {**points.fields, "label": label, **{key: rest[key] for key in rest.dtype.names}}
    return replace(points, fields=fields)


def _read_labels(file: Path, points: int) -> np.ndarray:
    if (size := file.stat().st_size) != 4 * points:
        raise InputError(f"{file} has {size} bytes, but {points} points need {4 * points}")
    return np.fromfile(file, "<u4")


def _offsets(times: Path, names: list[str]) -> list[int]:
    """Nanoseconds from frame 0."""
    numbered = all(name.isdecimal() and len(name) < 10 for name in names)
    frames = [int(name) for name in names] if numbered else range(len(names))
    if not times.exists():
        return [frame * PERIOD for frame in frames]
    try:
        seconds = times.read_text("utf-8-sig").split()
        return [round(float(seconds[frame]) * 1e9) for frame in frames]
    except (ValueError, IndexError, OverflowError) as error:
        raise InputError(
            f"{times} must give seconds for frames 0 to {max(frames)}, one a line ({error}): "
            "mend or remove it"
        ) from error


def _poses(folder: Path) -> np.ndarray:
    def square(rows: np.ndarray) -> np.ndarray:
        return np.vstack([rows.reshape(3, 4), [0, 0, 0, 1]])

    calibration = dict(line.split(":") for line in (folder / "calib.txt").read_text().splitlines() if line)
    camera = square(np.array(calibration["Tr"].split(), float))
    poses = np.array([square(row) for row in np.loadtxt(folder / "poses.txt", ndmin=2)])
    return np.linalg.inv(camera) @ poses @ camera
