"""Reading predictions from disk: those that `ause segment` writes, and those of any other network."""

import tokenize
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.files import listed
from ause_ros.core.scores import predicted
from ause_ros.sources.label_files import read_labels
from ause_ros.sources.prediction_folder import read_origin
from ause_ros.sources.settings import Purpose, SourceSettings


class SavedPredictions:
    """One source's predictions: for each scan NAME.label, NAME.npy, or both."""

    def __init__(self, root: Path, source_name: str, purpose: Purpose) -> None:
        self._field = purpose.prediction_field
        root = root.expanduser().resolve()
        for folder in root / "sequences" / source_name, root / source_name, root:
            self._labels = _by_name([folder / "predictions", folder], ".label", ".bin")
            self._arrays = _by_name([folder / "uncertainty", folder / "predictions", folder], ".npy")
            if self._labels or self._arrays:
                self.segmenter = (read_origin(folder) or {}).get("segmenter", {})
                self._classes = ClassSet.load(purpose.classes)
                return
        raise InputError(
            f"{root} has no predictions for {source_name}: expected .label or .npy files in it, or in "
            f"sequences/{source_name}/predictions. --sequences leaves a sequence out"
        )

    @classmethod
    def given(cls, settings: SourceSettings, source_name: str, purpose: Purpose) -> "SavedPredictions | None":
        root = saved_folder(settings, purpose)
        return cls(root, source_name, purpose) if root else None

    def files(self, name: str) -> list[Path]:
        """Those that a scan has."""
        return [files[name] for files in (self._labels, self._arrays) if name in files]

    def on(self, points: Cloud, *names: str) -> Cloud:
        """`points` with the fields of their prediction, which is saved under one of `names`."""
        name = next((name for name in names if self.files(name)), names[0])
        fields = self._array_fields(_file(self._arrays, name), len(points)) if self._arrays else {}
        if self._field not in fields:
            fields[self._field] = read_labels(_file(self._labels, name), len(points))
        return replace(points, fields={**points.fields, **fields})

    def _array_fields(self, file: Path, points: int) -> dict[str, np.ndarray]:
        try:
            array = np.lib.format.open_memmap(file, "r")
        except (ValueError, EOFError, SyntaxError, TypeError, tokenize.TokenError) as error:
            raise InputError(f"{file} is not a whole NumPy array: {error}") from error
        if array.shape == (points,) and array.dtype.names:
            return {name: np.array(array[name]) for name in array.dtype.names}
        if array.shape in ((points,), (points, 1)) and array.dtype.kind in "iu":
            return {self._field: np.array(array).reshape(-1)}
        if array.shape[-2:-1] != (points,):
            raise InputError(
                f"{file} has {array.dtype} of shape {array.shape}, but {points} points need scores of "
                f"({points}, C) or (T, {points}, C), whole ids, or records with named fields"
            )
        try:
            fields = predicted(np.asarray(array), len(self._classes))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        return {self._field: self._classes.id_of_index[fields.pop("index")], **fields}


def saved_folder(settings: SourceSettings, purpose: Purpose) -> Path | None:
    """The folder of `--predictions`, if the command uses recorded predictions."""
    return Path(settings.predictions) if settings.predictions and purpose.scoring else None


def _by_name(folders: list[Path], *suffixes: str) -> dict[str, Path]:
    """The files of the first folder that has any. nuScenes' benchmark names them TOKEN_lidarseg.bin."""
    for folder in folders:
        files = [f for f in listed(folder, *suffixes) if f.suffix != ".bin" or f.stem.endswith("_lidarseg")]
        if files:
            return {file.stem.removesuffix("_lidarseg"): file for file in files}
    return {}


def _file(files: Mapping[str, Path], name: str) -> Path:
    if name not in files:
        example = next(iter(files.values()), None)
        expected = example.with_name(name + example.suffix) if example else f"{name}.label"
        raise InputError(f"its prediction is missing: there is no {expected}")
    return files[name]
