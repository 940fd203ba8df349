"""Reading report.json, whole or in part."""

import codecs
from pathlib import Path
from typing import TypeVar

import msgspec

from ause_ros.core.errors import InputError

FORMAT = 1  # keys have only been added
FILE = "report.json"
T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int = FORMAT


def report_file(path: Path) -> Path:
    """The report.json that `path` is, or holds."""
    return path / FILE if path.is_dir() else path


def read_part(file: Path, kind: type[T]) -> T:
    """The keys of a report.json that `kind` declares, with their types checked."""
    try:
        text = file.read_bytes().removeprefix(codecs.BOM_UTF8)
        if (version := msgspec.json.decode(text, type=_Versioned).format) <= FORMAT:
            return msgspec.json.decode(text, type=kind)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{file} is not a whole report.json: {error}") from error
    raise InputError(f"{file} has format {version}, but this release reads up to {FORMAT}: upgrade")
