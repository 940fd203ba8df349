"""Labels from 3-D boxes: the points inside a box get its class, and all others stay unlabelled."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError

BOX_FILE = "boxes.csv"
COLUMNS = ("x", "y", "z", "length", "width", "height", "yaw")  # of the centre, in m; yaw in radians
MARGIN, FLOOR = 0.1, 0.08  # m: added at the sides and top; left out at the bottom, where the ground is
# KITTI's names for SemanticKITTI's classes. Any other name must be one of the model's.
KITTI_NAMES = {
    "van": ("car", "other-vehicle"),
    "tram": ("other-vehicle",),
    "pedestrian": ("person",),
    "person_sitting": ("person",),
    "cyclist": ("bicyclist",),
    "misc": (),
    "dontcare": (),
}


class Boxes:
    """The boxes of a `boxes.csv`, which has the columns `scan`, `class` and COLUMNS."""

    def __init__(self, file: Path, classes: ClassSet) -> None:
        self._by_scan: dict[str, list[tuple[int, np.ndarray]]] = defaultdict(list)
        self.names: list[str] = []  # label n is names[n - 1]
        for line, row in _rows(file):
            try:
                box = np.array([float(row[column].replace(",", ".")) for column in COLUMNS])
                scan, name = _scan_key(row["scan"]), row["class"]
            except (KeyError, ValueError) as error:
                expected = ", ".join(("scan", "class", *COLUMNS))
                raise InputError(f"{file}, line {line}: expected {expected}, but {error!r}") from None
            if name not in self.names:
                self.names.append(name)
            self._by_scan[scan].append((self.names.index(name) + 1, box))
        self.members = np.array(
            [np.zeros(len(classes), bool), *(_members(n, classes, file) for n in self.names)]
        )

    def labels(self, scan: str, xyz: np.ndarray) -> np.ndarray:
        """For (3, N) points of the scan with this name, rows of `members`: 0 outside every box."""
        labels = np.zeros(xyz.shape[1], np.uint16)
        for label, (x, y, z, length, width, height, yaw) in self._by_scan.get(_scan_key(scan), ()):
            dx, dy, up = xyz[0] - x, xyz[1] - y, xyz[2] - z + height / 2
            along, across = dx * np.cos(yaw) + dy * np.sin(yaw), dy * np.cos(yaw) - dx * np.sin(yaw)
            within = (np.abs(along) < length / 2 + MARGIN) & (np.abs(across) < width / 2 + MARGIN)
            labels[within & (up > FLOOR) & (up < height + MARGIN)] = label
        return labels


def _rows(file: Path) -> list[tuple[int, dict[str, str]]]:
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{file} must be saved as UTF-8: {error}") from None
    delimiter = max(",;\t", key="".join(lines[:1]).count)
    table = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
    numbered = [(line, row) for line, row in enumerate(table, 1) if any(row)]
    heads = [head.lower() for head in numbered[0][1]] if numbered else []
    return [(line, dict(zip(heads, row, strict=False))) for line, row in numbered[1:]]


def _scan_key(name: str) -> str:
    """Without the leading zeros, which a spreadsheet drops."""
    return name.lstrip("0")


def _members(name: str, classes: ClassSet, file: Path) -> np.ndarray:
    own = np.char.lower(classes.names)
    meant = (name.lower(),) if name.lower() in own else KITTI_NAMES.get(name.lower())
    if meant is None:
        raise InputError(f"{file} has the class {name!r}, but the model's are {', '.join(classes.names)}")
    return np.isin(own, meant)
