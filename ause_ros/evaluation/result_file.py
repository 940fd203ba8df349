"""result.npz: a `Result` as a JSON description and plain arrays. Nothing in it is pickled."""

import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

import msgspec
import numpy as np

from ause_ros import __version__
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.label_map import LabelMap
from ause_ros.evaluation.ledger import Ledger
from ause_ros.evaluation.profile import Profile
from ause_ros.evaluation.settings import EvaluationSettings

if TYPE_CHECKING:
    from ause_ros.evaluation.result import Result

FORMAT = 2  # format 1 had no ledger, stretches or timeline, and findings of single scans only
FILE = "result.npz"
MAX_BYTES = 2**32  # unpacked
_PLAIN = (
    *("worst_scans", "faults", "digest", "labels_digest", "promised", "format_1_digests", "segmenter"),
    *("sensors", "sources", "topics", "warnings", "scan_warnings", "drift", "partial"),
)
_PARTS = ("audit", "stretches", "timeline")  # each saves and restores its own state
_DAMAGE = (OSError, EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError, MemoryError)


def write(result: "Result", file: Path) -> None:
    description, arrays = pack(result)
    with file.open("wb") as out:
        np.savez(out, description=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays)


def read(kind: type["Result"], file: Path) -> "Result":
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as arrays:
            if sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GB")
            description = json.loads(arrays["description"].tobytes())
            if (version := description["format"]) <= FORMAT:
                return unpack(kind, description, arrays)
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, msgspec.ValidationError) as error:
        raise InputError(f"{file} is not a whole saved result: {error}") from error
    raise InputError(f"{file} has format {version}, but this release reads up to {FORMAT}: upgrade")


def pack(result: "Result") -> tuple[dict[str, Any], dict[str, Any]]:
    """The description and the arrays."""
    label_map = result.label_map
    description: dict[str, Any] = {
        "format": FORMAT,
        "version": __version__,
        "classes": result.classes.to_dict(),
        "label_map": label_map and [label_map.classes.to_dict(), label_map.labels.to_dict()],
        "settings": result.settings.values(),
        "arrivals": result.ledger.arrivals,
        "plain": {"counts": result.counts, **{name: getattr(result, name) for name in _PLAIN}},
    }
    groups = {"tally": result.tally.packed(), "profile": vars(result.profile)}
    for name in _PARTS:
        part = getattr(result, name)
        description[name], groups[name] = (None, {}) if part is None else part.state()
    arrays = {f"{group}.{name}": array for group, own in groups.items() for name, array in own.items()}
    return description, {**arrays, "ledger": result.ledger.entries()}


def unpack(kind: type["Result"], description: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> "Result":
    """The inverse of `pack`, for any format up to this one."""
    settings = EvaluationSettings().updated(description["settings"])
    result = kind.empty(ClassSet.from_dict(description["classes"]), settings)
    if description["format"] == 1:
        plain = _restore_format_1(result, description, arrays)
    else:
        plain = _restore(result, description, arrays)
    types = get_type_hints(kind)
    for name in _PLAIN:
        setattr(result, name, msgspec.convert(plain[name], types[name]))
    result.counts = Counter(msgspec.convert(plain["counts"], dict[str, int]))
    result.tally.add_packed(_group(arrays, "tally"))
    result.profile += Profile(**{**vars(result.profile), **_group(arrays, "profile")})
    return result


def _restore(result: "Result", description: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    result.ledger = Ledger(arrays["ledger"], int(description["arrivals"]))
    if description["label_map"]:
        result.label_map = LabelMap.of(*map(ClassSet.from_dict, description["label_map"]))
    for name in _PARTS:
        if description[name] is None:
            setattr(result, name, None)
        else:
            getattr(result, name).restore(description[name], _group(arrays, name))
    return description["plain"]


def _restore_format_1(result: "Result", description: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    result.audit.restore_format_1(description, arrays)
    result.stretches, plain = None, description["plain"]
    added: dict[str, Any] = {
        "labels_digest": None,
        "promised": None,
        "sensors": {},
        "topics": {},
        "drift": {},
    }
    return {**plain, **added, "scan_warnings": plain["notices"], "format_1_digests": [plain["digest"]]}


def _group(arrays: Mapping[str, np.ndarray], group: str) -> dict[str, np.ndarray]:
    prefix = f"{group}."
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
