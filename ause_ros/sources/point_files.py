"""Folders of PCD, PLY or .bin files, as labelling tools export them, and single such files."""

import re
import struct
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ause_ros.core.cloud import INTENSITY_FIELDS, XYZ, Cloud, check_size
from ause_ros.core.errors import InputError
from ause_ros.core.files import listed
from ause_ros.core.scan import Fault, Source
from ause_ros.sources.file_source import FileSource, ScanFile, scan_files
from ause_ros.sources.float_files import read_floats
from ause_ros.sources.label_files import label_folder
from ause_ros.sources.saved_predictions import SavedPredictions
from ause_ros.sources.settings import Purpose, SourceSettings

SUFFIXES = (".pcd", ".ply", ".bin")
DESCRIPTION = f"a folder of {', '.join(SUFFIXES)} files"
LABEL_FIELDS = ("label", "labels", "semantic", "class", "classification")  # what the tools call it
MAX_BYTES = 2**30
_SUBFOLDERS = ("points", "velodyne")
_HEADER_BYTES = 2**14
_HEADER_END = re.compile(rb"^\s*(?:DATA\s+(\w+)|end_header)[^\n]*\n", re.MULTILINE)
_FIELD_LINES = re.compile(rb"^\s*(?:FIELDS|property)\s(.*)", re.MULTILINE)


class PointFiles(FileSource):
    """Labels are a field of each file, unless there are .label files."""

    def __init__(
        self, folder: Path, files: list[Path], settings: SourceSettings, purpose: Purpose, only: Path | None
    ) -> None:
        """With `only`, that file is the one scan. The others still decide its line in times.txt."""
        beside = next((f for f in (folder / "labels", folder) if listed(f, ".label")), None)
        labels = label_folder(settings, folder.name, purpose) or (beside if purpose.labelled else None)
        saved = SavedPredictions.given(settings, folder.name, purpose)
        super().__init__(folder.name, scan_files(folder, files), labels, saved, purpose)
        if only:
            self._scans, self._unpaired = [scan for scan in self._scans if scan.file == only], 0
        self._in_fields = purpose.labelled and not labels
        if self._in_fields:
            self.labelled = any(self._label_field(_field_names(scan.file)) for scan in self._scans)
            if not self.labelled and isinstance(first := next(self.read()), Fault):
                self.warnings.append(first.reason)  # its labels may be there

    def _columns(self, file: Path) -> dict[str, np.ndarray]:
        return read_floats(file) if file.suffix.lower() == ".bin" else _read(file)

    def _labels(self, scan: ScanFile, points: Cloud) -> Cloud | None:
        if self._in_fields and (field := self._label_field(list(points.fields))):
            truth = self._purpose.truth_field
            return replace(points, fields={**points.fields, truth: points.field(field)}).only_labels(truth)
        return super()._labels(scan, points)

    def _label_field(self, fields: list[str]) -> str | None:
        purpose = self._purpose
        if not purpose.may_hold_truth(fields):
            return None
        wanted = LABEL_FIELDS if purpose.truth_field == "label" else (_usual_name(purpose.truth_field),)
        return next((name for name in wanted if name in fields), None)


def open_path(path: Path, settings: SourceSettings, purpose: Purpose) -> list[Source]:
    if path.is_file() and path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
        folder = path.parent.parent if path.parent.name in _SUBFOLDERS else path.parent
        return [PointFiles(folder, listed(path.parent, path.suffix.lower()), settings, purpose, path)]
    for folder in *(path / name for name in _SUBFOLDERS), path:
        if files := listed(folder, *SUFFIXES):
            if len({file.stem for file in files}) < len(files):
                raise InputError(f"{folder} has files of several kinds under one name: keep one kind")
            return [PointFiles(path, files, settings, purpose, None)]
    return []


def _usual_name(name: str) -> str:
    """CloudCompare writes `scalar_Intensity` for `intensity`."""
    name = name.removeprefix("scalar_")
    return name.lower() if name.lower() in (*XYZ, *INTENSITY_FIELDS, *LABEL_FIELDS) else name


def _field_names(file: Path) -> list[str]:
    """The words of a header that may name a field."""
    with file.open("rb") as stream:
        lines = _FIELD_LINES.findall(stream.read(_HEADER_BYTES))
    return [_usual_name(word.decode(errors="replace")) for line in lines for word in line.split()]


def _read(file: Path) -> dict[str, np.ndarray]:
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_BYTES >> 20} MB")
    try:
        content = _tidied(file.read_bytes())
        columns, promised = (_pcd if file.suffix.lower() == ".pcd" else _ply)(BytesIO(content))
    except (ValueError, LookupError, TypeError, RuntimeError, MemoryError, struct.error) as error:
        detail = " ".join(str(error).split())[:100]
        raise InputError(f"{file} has a bad header, or data that do not fit it ({detail})") from error
    check_size(promised)
    fields = {_usual_name(name): _native(column) for name, column in columns.items() if name[0] != "#"}
    if any(len(column) != promised or column.dtype == object for column in fields.values()):
        raise InputError(f"{file} does not have the {promised} whole points that its header gives")
    return fields


def _tidied(content: bytes) -> bytes:
    """Text with single spaces, and no byte order mark or empty lines: the readers take no other."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    if not (end := _HEADER_END.search(content, 0, _HEADER_BYTES)):
        raise ValueError("found no PCD or PLY header")
    is_text = end[1] == b"ascii" or re.search(rb"format\s+ascii", content[: end.end()])
    length = len(content) if is_text else end.end()
    lines = (b" ".join(line.split()) for line in content[:length].splitlines())
    return b"".join(line + b"\n" for line in lines if line) + content[length:]


def _pcd(stream: Any) -> tuple[dict[str, np.ndarray], int]:
    from pypcd4 import PointCloud  # slow to import, as is trimesh

    cloud = PointCloud.from_fileobj(stream)
    return {name: cloud.pc_data[name] for name in cloud.pc_data.dtype.names or ()}, cloud.metadata.points


def _ply(stream: Any) -> tuple[dict[str, np.ndarray], int]:
    from trimesh.exchange.ply import load_ply

    vertices = load_ply(stream, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
    names = [name for name, kind in vertices["properties"].items() if "$LIST" not in kind]
    return {name: vertices["data"][name] for name in names if vertices["length"]}, vertices["length"]


def _native(column: np.ndarray) -> np.ndarray:
    return column.reshape(-1).astype(column.dtype.newbyteorder("="), copy=False)
