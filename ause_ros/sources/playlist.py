"""A playlist: the scans of several sources, as a list of ranges."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault, Scan, Source
from ause_ros.sources.nuscenes import Scene
from ause_ros.sources.options import check_effect, check_options
from ause_ros.sources.registry import open_sources
from ause_ros.sources.settings import Purpose, SourceSettings


@dataclass(frozen=True)
class ScanRange:
    """Consecutive scans of one source."""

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
        """Into ranges of at most `size` scans."""
        starts = range(self.start, self.stop, size)
        return [replace(self, start=start, stop=min(start + size, self.stop)) for start in starts]


def playlist(paths: list[Path], settings: SourceSettings, wanted: Purpose) -> list[ScanRange]:
    """Every scan at `paths`. It refuses options without effect, and files that would be read twice."""
    check_options(settings, wanted)
    sources = [source for path in paths for source in open_sources(path, settings, wanted)]
    check_effect(sources, settings)
    _refuse_shared_inputs(sources)
    if settings.labels and len(bags := [source for source in sources if source.topics]) > 1:
        from ause_ros.sources.bag import share_label_files

        share_label_files(bags)
    return scan_ranges(sources)


def scan_ranges(sources: list[Source]) -> list[ScanRange]:
    """One whole range for each source. With several, the scans' names start with their source's."""
    names = [source.name for source in sources]
    unique = [f"{name}#{at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names)]
    prefixes = [f"{name}/" if len(names) > 1 else "" for name in unique]
    return [ScanRange(source, 0, len(source), p) for source, p in zip(sources, prefixes, strict=True)]


def require_labels(ranges: list[ScanRange]) -> None:
    """Raise unless some scan has labels."""
    sources = [scan_range.source for scan_range in ranges]
    if any(source.labelled for source in sources):
        return
    names = ", ".join(source.name for source in sources[:10])
    if warnings := [warning for source in sources for warning in source.warnings]:
        raise InputError(f"no labels could be read from {names}: {'; '.join(warnings)}")
    raise InputError(
        f"{names} has no labels: no labels folder, no label field (fields.truth names it) other than "
        "in a model's own output, and no --labels"
    )


def implied_label_classes(ranges: list[ScanRange], classes: ClassSet) -> str:
    """The `label_classes` to use where the user gives none. Only nuScenes' layout tells its label ids."""
    if not all(isinstance(scan_range.source, Scene) for scan_range in ranges):
        return ""
    if set(ClassSet.load("semantickitti").names) <= set(classes.names):
        return "nuscenes-as-semantickitti"
    return "nuscenes" if set(ClassSet.load("nuscenes").names) <= set(classes.names) else ""


def _refuse_shared_inputs(sources: list[Source]) -> None:
    seen: set[str] = set()
    for source in sources if len(sources) > 1 else ():
        if twice := seen & (inputs := source.inputs()):
            raise InputError(
                f"{min(twice)} is given twice, and would count twice. Give each source once, and "
                "put the labels or predictions of several sequences under sequences/NAME"
            )
        seen |= inputs
