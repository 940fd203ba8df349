"""Sequences in SemanticKITTI's layout, which many other data sets share, and roots that hold several."""

from pathlib import Path

from ause_ros.core.errors import InputError
from ause_ros.core.files import listed
from ause_ros.core.scan import Source
from ause_ros.sources.file_source import FileSource, scan_files, selected
from ause_ros.sources.label_files import label_folder
from ause_ros.sources.saved_predictions import SavedPredictions, saved_folder
from ause_ros.sources.settings import Purpose, SourceSettings

DESCRIPTION = "a SemanticKITTI sequence (with a velodyne folder) or root"
_ANY_PURPOSE = Purpose()


class KittiSequence(FileSource):
    """A folder with `velodyne/`, and perhaps `times.txt`, `poses.txt` and `calib.txt`."""

    def __init__(
        self,
        folder: Path,
        labels: Path | None,
        predictions: Path | None = None,
        purpose: Purpose = _ANY_PURPOSE,
    ) -> None:
        folder = folder.resolve()
        if not (files := listed(folder / "velodyne", ".bin")):
            raise InputError(f"{folder / 'velodyne'} holds no .bin scans")
        saved = SavedPredictions(predictions, folder.name, purpose) if predictions else None
        super().__init__(folder.name, scan_files(folder, files), labels and labels.resolve(), saved, purpose)


def open_path(path: Path, settings: SourceSettings, purpose: Purpose) -> list[Source]:
    if listed(path / "velodyne", ".bin"):
        return [_sequence(path, settings, purpose)]
    if not (folders := sequence_folders(path)):
        return []
    names = selected([folder.name for folder in folders], settings.sequences, path)
    return [_sequence(folder, settings, purpose) for folder in folders if folder.name in names]


def sequence_folders(root: Path) -> list[Path]:
    """Empty unless `root` is a SemanticKITTI root, or the folder just above or below one."""
    patterns = "[!.]*/velodyne", "sequences/*/velodyne", "dataset/sequences/*/velodyne"
    return sorted(folder.parent for pattern in patterns for folder in root.glob(pattern))


def _sequence(folder: Path, settings: SourceSettings, purpose: Purpose) -> KittiSequence:
    labels = label_folder(settings, folder.resolve().name, purpose) or folder / "labels"
    predictions = saved_folder(settings, purpose)
    return KittiSequence(folder, labels if purpose.labelled else None, predictions, purpose)
