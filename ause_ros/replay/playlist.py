"""Several sources as one run of scans."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ause_ros.calibration.points import marking_field
from ause_ros.calibration.settings import EvaluationSettings
from ause_ros.data.errors import InputError
from ause_ros.data.scan import Fault, Scan, Source
from ause_ros.data.source_settings import Purpose, SourceSettings
from ause_ros.data.sources import open_sources


@dataclass(frozen=True)
class Stretch:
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

    def split(self, size: int) -> list["Stretch"]:
        starts = range(self.start, self.stop, size)
        return [replace(self, start=start, stop=min(start + size, self.stop)) for start in starts]


def purpose(settings: EvaluationSettings, scoring: bool) -> Purpose:
    fields = settings.fields
    return Purpose(True, scoring, fields.truth, marking_field(fields), settings.pairing.tolerance)


def playlist(paths: list[Path], settings: SourceSettings, wanted: Purpose) -> list[Stretch]:
    if twice := [path for path, count in Counter(p.resolve() for p in paths).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice, and would count twice")
    return stretches([source for path in paths for source in open_sources(path, settings, wanted)])


def stretches(sources: list[Source]) -> list[Stretch]:
    names = [source.name for source in sources]
    unique = [f"{name}#{at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names)]
    prefixes = [f"{name}/" if len(names) > 1 else "" for name in unique]
    return [Stretch(source, 0, len(source), p) for source, p in zip(sources, prefixes, strict=True)]


def require_labels(run: list[Stretch]) -> None:
    if not any(stretch.source.labelled for stretch in run):
        raise InputError(
            f"{', '.join(stretch.source.name for stretch in run)} has no labels: no labels folder, "
            "no topic with a label field, and no .label files named by stamp in --labels"
        )
