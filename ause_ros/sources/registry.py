"""From a path to its sources of scans. Every command reads through here."""

from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Source
from ause_ros.sources.settings import Purpose, SourceSettings

# The modules of this package that are formats, in the order in which they are asked. They are
# imported only then, as the libraries for bags take a while.
FORMATS = ("semantickitti", "nuscenes", "bag", "point_files")


class Format(Protocol):
    """What such a module has."""

    DESCRIPTION: str

    def open_path(self, path: Path, settings: SourceSettings, purpose: Purpose) -> list[Source]:
        """The sources at an absolute path. Empty if the path is not of this format."""
        ...


def open_sources(path: Path, settings: SourceSettings, purpose: Purpose) -> list[Source]:
    """One source for a bag or a folder of scans, and one for each sequence or scene of a data set."""
    for given in (path, *map(Path, filter(None, (settings.labels, settings.predictions)))):
        if not given.expanduser().exists():
            raise InputError(f"no such path: {given}")
    path, known = path.expanduser(), []
    # A link to a file keeps its own name, as its target may have lost the suffix.
    absolute = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    for name in FORMATS:
        format_ = cast(Format, import_module(f"{__package__}.{name}"))
        if sources := format_.open_path(absolute, settings, purpose):
            return sources
        known.append(format_.DESCRIPTION)
    raise InputError(f"{path} is neither {', nor '.join(known)}")
