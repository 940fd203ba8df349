"""Which files make up a bag, and how each is opened."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import zstandard

from ause_ros.core.errors import InputError
from ause_ros.core.files import listed, read_yaml, replacing
from ause_ros.sources.storage.base import MAX_UNPACKED, Storage
from ause_ros.sources.storage.mcap import Mcap
from ause_ros.sources.storage.ros1 import Ros1
from ause_ros.sources.storage.sqlite import Sqlite

CONTAINERS: dict[str, type[Storage]] = {".mcap": Mcap, ".db3": Sqlite, ".bag": Ros1, ".active": Ros1}
METADATA, PACKED = "metadata.yaml", ".zstd"
MAX_RATIO = 1000  # by which a large file may grow when it is unpacked
log = logging.getLogger(__name__)


def plain_name(file: Path) -> str:
    """The name of a part once it is unpacked. `ros2 bag play` leaves such a copy beside it."""
    return file.name.removesuffix(PACKED)


def is_part(file: Path) -> bool:
    return Path(plain_name(file)).suffix.lower() in CONTAINERS and file.is_file()


def bag_parts(path: Path) -> tuple[list[Path], list[str]]:
    """A bag's files in order, and warnings of lost data. Its metadata decides, where it has any."""
    if path.is_file():
        return [path], []
    # The packed file sorts after its copy, which may be incomplete, and so replaces it here.
    present = {plain_name(file): file for file in listed(path, *CONTAINERS, PACKED) if is_part(file)}
    if not (path / METADATA).exists():  # the recorder was killed
        return list(present.values()), []
    try:
        names = _listed_names(path / METADATA)
    except InputError as error:
        return list(present.values()), [f"{error}. The files beside it were read, but some may be missing"]
    if strangers := [name for name in present if name not in names]:
        log.warning(f"{path / METADATA} does not list {', '.join(strangers)}, which is left out")
    missing = [f"{path / name} is listed in the bag, but missing" for name in names if name not in present]
    return [present[name] for name in names if name in present], missing


def _listed_names(metadata: Path) -> list[str]:
    try:
        paths = read_yaml(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        names = list(dict.fromkeys(plain_name(Path(name)) for name in paths))
    except (KeyError, TypeError):
        names = []
    if not names:
        raise InputError(f"{metadata} is damaged: it lists no `relative_file_paths`")
    return names


def open_part(file: Path, scratch: Path) -> Storage:
    """A file that is compressed as a whole is unpacked into `scratch` first."""
    if file.suffix != PACKED:
        return CONTAINERS[file.suffix.lower()](file)
    target, whole = scratch / plain_name(file), False
    try:
        with replacing(target) as draft, draft.open("wb") as out, suppress(zstandard.ZstdError):
            _unpack(file, out)  # a damaged file gives what comes before the damage
            whole = True
    except OSError as error:
        raise InputError(f"cannot unpack {file} ({error}): TMPDIR must be a folder with room") from error
    part = open_part(target, scratch)
    part.whole &= whole
    return part


def _unpack(file: Path, out: BinaryIO) -> None:
    limit = max(MAX_UNPACKED, MAX_RATIO * file.stat().st_size)
    with zstandard.open(file) as packed:
        while piece := packed.read(2**17):
            if out.tell() + out.write(piece) > limit:
                raise InputError(f"{file} unpacks to over {MAX_RATIO} times its size, which no bag does")
