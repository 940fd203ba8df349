"""Several sources as one run of scans."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault, Scan, Source
from ause_ros.sources.registry import open_sources
from ause_ros.sources.settings import Purpose, SourceSettings


@dataclass(frozen=True)
class ScanRange:
    """Some scans of a source, in a row."""

    source: Source
    start: int
    stop: int
    prefix: str = ""  # of the scans' names, where there are several sources

    def __len__(self) -> int:
        return self.stop - self.start

    def __iter__(self) -> Iterator[Scan | Fault]:
        scans = self.source.read(self.start, self.stop)
        return (replace(scan, name=self.prefix + scan.name) for scan in scans)

    def split(self, size: int) -> list["ScanRange"]:
        starts = range(self.start, self.stop, size)
        return [replace(self, start=start, stop=min(start + size, self.stop)) for start in starts]


def playlist(paths: list[Path], settings: SourceSettings, wanted: Purpose) -> list[ScanRange]:
    if twice := [path for path, count in Counter(p.resolve() for p in paths).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice, and would count twice")
    return scan_ranges([source for path in paths for source in open_sources(path, settings, wanted)])


def scan_ranges(sources: list[Source]) -> list[ScanRange]:
    names = [source.name for source in sources]
    unique = [f"{name}#{at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names)]
    prefixes = [f"{name}/" if len(names) > 1 else "" for name in unique]
    return [ScanRange(source, 0, len(source), p) for source, p in zip(sources, prefixes, strict=True)]


def require_labels(run: list[ScanRange]) -> None:
    if not any(scan_range.source.labelled for scan_range in run):
        raise InputError(
            f"{', '.join(scan_range.source.name for scan_range in run)} has no labels: no labels folder, "
            "no topic with a label field, and no .label files named by stamp in --labels"
        )
