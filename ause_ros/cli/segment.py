from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ause_ros.cli.options import Given, Out, Params, Sources, with_settings
from ause_ros.cli.terminal import SCANS_LOST, begin_work, progress_bar, say, warn
from ause_ros.core.errors import InputError
from ause_ros.core.pairing import points_digest
from ause_ros.core.scan import Fault, Scan, Source
from ause_ros.report.folder import check_folder
from ause_ros.segmentation.inputs import jobs
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import ScanRange, playlist
from ause_ros.sources.prediction_folder import reserve, save_predictions
from ause_ros.sources.settings import Purpose, SourceSettings

if TYPE_CHECKING:
    from ause_ros.segmentation.segmenter import Segmenter


@with_settings(source=SourceSettings(), segmenter=SegmenterSettings())
def command(sources: Sources, *, out: Out, params: Params = None, source: Given, segmenter: Given) -> None:
    """Write OUT/sequences/NAME/predictions/*.label, as the SemanticKITTI evaluator reads them.

    The confidence and the uncertainties go into uncertainty/*.npy beside them, and so does `trusted`
    with a calibrated model. Predictions of another model or source are never overwritten.
    """
    from ause_ros.segmentation.segmenter import Segmenter

    begin_work()
    ranges = playlist(sources, source.over(SourceSettings()), Purpose(labelled=False))
    root = check_folder(out / "sequences")
    loaded = Segmenter.configured(segmenter.over(SegmenterSettings(), params))
    folders = {root / (each.prefix[:-1] or each.source.name): each for each in ranges}
    reserve({folder: _identity(each.source) for folder, each in folders.items()}, loaded.describe())
    work, total = _Work(loaded), sum(map(len, ranges))
    with progress_bar("scans", total) as advance:
        for folder, scan_range in folders.items():
            work.segment(scan_range, folder, advance)
    if not work.written:
        raise InputError(f"no scan could be segmented; {work.faults[0]}")
    losses = [*work.faults, *(warning for each in ranges for warning in each.source.warnings)]
    for warning in [*losses, *work.warnings.values()]:
        warn(warning)
    repeated = total - work.written - len(work.faults)
    say(f"wrote {work.written} of {total} scans to {root}" + (f" ({repeated} repeated)" if repeated else ""))
    raise typer.Exit(SCANS_LOST if losses else 0)


class _Work:
    """Segments and saves scans, and keeps count."""

    def __init__(self, segmenter: "Segmenter") -> None:
        self._segmenter, self.written = segmenter, 0
        self.faults: list[str] = []
        self.warnings: dict[str, str] = {}  # the latest of each kind

    def segment(self, scan_range: ScanRange, folder: Path, advance: Callable[[int], None]) -> None:
        names: set[str] = set()
        for scan, points, warning in jobs(replace(scan_range, prefix=""), self._segmenter.reader()):
            try:
                if isinstance(scan, Fault):
                    raise InputError(scan.reason)
                if scan.name not in names and points is not None:
                    result = self._segmenter(points)
                    save_predictions(result.on(scan.points), folder, scan.name)
                    if not names and (view := self._segmenter.found(result)):
                        say(f"sensor of {scan_range.source.name}: {view}")
                    self.warnings |= self._segmenter.warnings(result)
                    self.warnings |= {"intensity": warning} if warning else {}
                    names.add(scan.name)
            except InputError as error:
                self.faults.append(f"skipped {scan_range.prefix}{scan.name}: {error}")
            advance(1)
        self.written += len(names)


def _identity(source: Source) -> dict[str, Any]:
    """Enough to tell this source from another of the same name."""
    first = next((scan for scan in source.read() if isinstance(scan, Scan)), None)
    return {
        "path": min(source.inputs(), default=source.name),
        "scans": len(source),
        "first_scan": f"{points_digest(first.points):016x}" if first else None,
    }
