"""When and where a folder's scans were taken: times.txt, and poses.txt with calib.txt."""

import logging
import re
from decimal import Decimal, DecimalException
from pathlib import Path

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.stamps import EPOCH, LAST_STAMP, PERIOD, unix_stamp

SEQUENCE_GAP = 10**13  # ns, so that no two sequences of a root share a stamp
log = logging.getLogger(__name__)


def stamps(folder: Path, names: list[str]) -> list[int]:
    """For the scans of these names: from times.txt, from names that are Unix times, or 0.1 s apart."""
    start = EPOCH + (int(folder.name) % 10**4 * SEQUENCE_GAP if folder.name.isdecimal() else 0)
    if not (file := folder / "times.txt").exists():
        named = [stamp for name in names if (stamp := _unix_name(name))]
        return named if len(named) == len(names) else [start + frame * PERIOD for frame in _frames(names)]
    rows = _rows(file, (1,), "one time in seconds")
    times = [rows[line][0] for line in _lines(file, len(rows), names)]
    found = [unix_stamp(time) or start + int(time.scaleb(9).to_integral_value()) for time in times]
    if not all(0 <= stamp <= LAST_STAMP for stamp in found):
        raise InputError(f"{file} must give seconds, but runs from {min(times)} to {max(times)}")
    return found


def poses(folder: Path, names: list[str]) -> list[np.ndarray] | None:
    """The LiDAR's (4, 4) pose for each scan. Scores do not need them, so a bad file is only a warning."""
    if not (file := folder / "poses.txt").exists():
        return None
    try:
        matrices = _matrices(file, _rows(file, (12, 16), "a 3x4 matrix, row by row"))
        camera = _lidar_in_camera(folder / "calib.txt")
        if camera is None and _move_as_a_camera(matrices):
            raise InputError(f"{file} is in a camera's frame, and no calib.txt beside it gives `Tr`")
        if camera is not None:
            matrices = np.linalg.inv(camera) @ matrices @ camera
        return list(matrices[_lines(file, len(matrices), names)])
    except InputError as error:
        log.warning(f"{error}. The scans are read without poses")
        return None


def _frames(names: list[str]) -> list[int]:
    numbered = all(name.isdecimal() and len(name) < 9 for name in names)
    return [int(name) for name in names] if numbered else list(range(len(names)))


def _lines(file: Path, count: int, names: list[str]) -> list[int]:
    """A file has a line for every frame of the whole sequence, or else one for each scan that is here."""
    frames = _frames(names)
    if count == len(names):
        return list(range(count))
    if not all(map(str.isdecimal, names)):
        raise InputError(f"{file} has {count} lines for {len(names)} scans, which are not named by frame")
    if count <= max(frames):
        raise InputError(f"{file} has {count} lines, but the frames run from 0 to {max(frames)}")
    return frames


def _unix_name(name: str) -> int | None:
    return unix_stamp(Decimal(name.replace("_", "."))) if re.fullmatch(r"\d+([._]\d+)?", name) else None


def _text(file: Path) -> list[str]:
    return file.read_text("utf-8-sig", errors="replace").splitlines()


def _rows(file: Path, lengths: tuple[int, ...], expected: str) -> list[list[Decimal]]:
    """The numbers of each line. Empty lines and # comments do not count."""
    rows = []
    for number, line in enumerate(_text(file), 1):
        if words := _words(line):
            if (row := _numbers(words)) is None or len(row) not in lengths:
                raise InputError(f"line {number} of {file} is {line[:60]!r}, but must be {expected} (UTF-8)")
            rows.append(row)
    return rows


def _words(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line.partition("#")[0])


def _numbers(words: list[str]) -> list[Decimal] | None:
    try:
        numbers = [Decimal(word) for word in words]
    except DecimalException:
        return None
    return numbers if all(number.is_finite() and number.adjusted() < 30 for number in numbers) else None


def _matrices(file: Path, rows: list[list[Decimal]]) -> np.ndarray:
    matrices = np.array([[*row[:12], 0, 0, 0, 1] for row in rows], float).reshape(-1, 4, 4)
    rotations = matrices[:, :3, :3]
    rigid = np.abs(rotations @ rotations.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2)) < 0.05
    rigid &= np.linalg.det(rotations) > 0
    if not rigid.all():
        raise InputError(f"matrix {rigid.argmin() + 1} of {file} is not a rotation with a translation")
    return matrices


def _lidar_in_camera(file: Path) -> np.ndarray | None:
    for line in _text(file) if file.exists() else ():
        key, *words = _words(line.replace(":", " ")) or [""]
        if key.lower() == "tr":
            if (row := _numbers(words)) is None or len(row) not in (12, 16):
                raise InputError(f"`Tr` in {file} must be a 3x4 matrix, row by row")
            return np.array(_matrices(file, [row])[0])
    return None


def _move_as_a_camera(matrices: np.ndarray) -> bool:
    """A camera's z axis points ahead, and a LiDAR's up."""
    steps = np.linalg.inv(matrices[:-1]) @ matrices[1:]
    along_x, along_y, along_z = np.abs(steps[:, :3, 3]).sum(axis=0)
    return bool(along_z > along_x + along_y)
