"""What the formats with one file for each scan have in common."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.files import listed
from ause_ros.core.scan import Fault, Scan, Source
from ause_ros.core.transforms import TransformTree
from ause_ros.sources import trajectory
from ause_ros.sources.float_files import read_floats
from ause_ros.sources.label_files import with_labels
from ause_ros.sources.saved_predictions import SavedPredictions
from ause_ros.sources.settings import Purpose

FRAME, FIXED_FRAME = "velodyne", "map"


class ScanFile(NamedTuple):
    name: str
    file: Path
    stamp: int
    pose: np.ndarray | None
    labels: Path | None = None  # where the format itself says which file has them


class FileSource(Source):
    """Scans in float files, unless a subclass reads another kind.

    Labels come from the folder `labels`, as NAME.label, or else from each `ScanFile`.
    """

    frame = FRAME

    def __init__(
        self,
        name: str,
        scans: list[ScanFile],
        labels: Path | None,
        saved: SavedPredictions | None,
        purpose: Purpose,
    ) -> None:
        self.name, self._saved, self._purpose = name, saved, purpose
        self.warnings, self.topics = [], {}
        self.recorded, self.segmenter = bool(saved), saved.segmenter if saved else {}
        files = {file.stem: file for file in listed(labels, ".label")} if labels else {}
        self._scans = [scan._replace(labels=files.get(scan.name)) for scan in scans] if labels else scans
        self._unpaired = len(files.keys() - {scan.name for scan in scans})
        self.labelled = purpose.labelled and any(scan.labels for scan in self._scans)
        if files and not self.labelled:
            raise InputError(
                f"no file in {labels} is named after a scan of {name}: "
                f"found {next(iter(files))}.label, but expected names like {scans[0].name}.label"
            )
        self._transforms = TransformTree()
        for scan in scans:
            if scan.pose is not None:
                self._transforms.add(FIXED_FRAME, self.frame, scan.pose, scan.stamp)

    def __len__(self) -> int:
        return len(self._scans)

    def read(self, start: int = 0, stop: int | None = None) -> Iterator[Scan | Fault]:
        for scan in self._scans[start:stop]:
            try:
                yield self._scan(scan)
            except (InputError, OSError) as error:
                yield Fault(scan.name, str(error))

    def surplus_labels(self) -> dict[str, int]:
        return {"unpaired_labels": self._unpaired} if self._unpaired else {}

    def inputs(self) -> set[str]:
        files = {str(file) for scan in self._scans for file in (scan.file, scan.labels) if file}
        if self._saved:
            files |= {str(file) for scan in self._scans for file in self._saved.files(scan.name)}
        return files

    def _columns(self, file: Path) -> dict[str, np.ndarray]:
        return read_floats(file)

    def _labels(self, scan: ScanFile, points: Cloud) -> Cloud | None:
        return with_labels(points, scan.labels, self._purpose.truth_field) if scan.labels else None

    def _scan(self, scan: ScanFile) -> Scan:
        points = Cloud(self._columns(scan.file), scan.stamp, self.frame)
        labels = self._labels(scan, points) if self._purpose.labelled else None
        if self._saved and (labels is not None or not self._purpose.labelled):
            points = self._saved.on(points, scan.name)
        return Scan(scan.name, points, labels, scan.pose, self._transforms)


def scan_files(folder: Path, files: list[Path]) -> list[ScanFile]:
    """`files`, with the stamps and poses that `folder` has for them, in the order of time."""
    names = [file.stem for file in files]
    poses = trajectory.poses(folder, names) or repeat(None)
    scans = map(ScanFile, names, files, trajectory.stamps(folder, names), poses)
    return sorted(scans, key=lambda scan: scan.stamp)


def selected(found: list[str], wanted: tuple[int, ...], root: Path) -> list[str]:
    """The names of the sequences or scenes whose numbers are `wanted`, or all of them."""
    names = [name for name in found if not wanted or number_in(name) in wanted]
    if not names:
        raise InputError(f"{root} has {', '.join(found[:30])}, but none of sequences {list(wanted)}")
    return names


def number_in(name: str) -> int | None:
    """8 for sequence 08, and 61 for scene-0061."""
    digits = name.removeprefix("scene-")
    return int(digits) if digits.isdecimal() else None
