"""Labels in files beside the scans: one id for each point, as uint32 or as one byte."""

from pathlib import Path

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.files import listed
from ause_ros.sources.settings import Purpose, SourceSettings


def read_labels(file: Path, points: int) -> np.ndarray:
    """(N,) uint32."""
    size = file.stat().st_size
    if size == 4 * points:
        return np.fromfile(file, "<u4")
    if size == points and not _are_wide(narrow := np.fromfile(file, np.uint8)):
        return narrow.astype(np.uint32)
    raise InputError(f"{file} has {size} bytes, but {points} points need {4 * points}")


def with_labels(points: Cloud, file: Path, field: str) -> Cloud:
    """The x, y and z of `points`, with the labels of `file` in `field`."""
    return points.with_fields(**{field: read_labels(file, len(points))})


def label_folder(settings: SourceSettings, source_name: str, purpose: Purpose) -> Path | None:
    """Where `--labels` has this source's files, whether it names them directly or a root above them."""
    if not (settings.labels and purpose.labelled):
        return None
    root = Path(settings.labels).expanduser().resolve()
    places = f"sequences/{source_name}/labels", f"{source_name}/labels", f"labels/{source_name}", source_name
    folders = (root / place for place in (*places, "labels", ""))
    folder = next((folder for folder in folders if listed(folder, ".label")), root)
    predicted = folder.name == "predictions" and (folder.parent / "uncertainty").is_dir()
    if predicted or (settings.predictions and folder == Path(settings.predictions).expanduser().resolve()):
        raise InputError(f"--labels {settings.labels} holds a model's predictions, which are no ground truth")
    return folder


def _are_wide(narrow: np.ndarray) -> bool:
    """Whether these bytes are the first quarter of a uint32 file, whose second bytes are nearly all 0."""
    return len(narrow) >= 400 and 4 * np.count_nonzero(narrow[1::4]) < np.count_nonzero(narrow[::4])
