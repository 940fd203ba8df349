from pathlib import Path

import typer

from ause_ros.cli.options import Given, Out, Params, Sources, with_settings
from ause_ros.cli.terminal import SCANS_LOST, begin_work, progress_bar, say, warn
from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault
from ause_ros.report.folder import check_folder
from ause_ros.segmentation.inputs import jobs
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import ScanRange, playlist
from ause_ros.sources.semantickitti import save_predictions
from ause_ros.sources.settings import Purpose, SourceSettings


@with_settings(source=SourceSettings(), segmenter=SegmenterSettings())
def command(sources: Sources, *, out: Out, params: Params = None, source: Given, segmenter: Given) -> None:
    """Write OUT/sequences/NAME/predictions/*.label, as the SemanticKITTI evaluator reads them.

    Confidence and uncertainties go into uncertainty/*.npy beside them.
    """
    from ause_ros.segmentation.segmenter import Segmenter

    begin_work()
    settings = segmenter.over(SegmenterSettings(), params)
    run = playlist(sources, source.over(SourceSettings()), Purpose(labelled=False))
    folders = [_own_folder(out / "sequences" / (s.prefix[:-1] or s.source.name)) for s in run]
    segment, written = Segmenter.configured(settings), 0
    doubts: dict[str, str] = {}
    with progress_bar("scans", total := sum(map(len, run))) as advance:
        for scan_range, folder in zip(run, folders, strict=True):
            names = set()
            for scan, points, doubt in jobs(
                ScanRange(scan_range.source, 0, len(scan_range)), settings.sensor
            ):
                if isinstance(scan, Fault) or scan.name in names:
                    reason = scan.reason if isinstance(scan, Fault) else "its stamp came before"
                    warn(f"skipped {scan_range.prefix}{scan.name}: {reason}")
                elif points is not None:
                    result = segment(points)
                    save_predictions(result.on(scan.points), folder, scan.name)
                    doubts.update(segment.warnings(result), **({"intensity": doubt} if doubt else {}))
                    names.add(scan.name)
                advance(1)
            written += len(names)
    losses = [warning for scan_range in run for warning in scan_range.source.warnings]
    for warning in [*losses, *doubts.values()]:
        warn(warning)
    say(f"wrote {written} of {total} scans to {out / 'sequences'}")
    raise typer.Exit(SCANS_LOST if written < total or losses else 0)


def _own_folder(folder: Path) -> Path:
    for file in check_folder(folder).glob("predictions/*.label"):
        if not (folder / "uncertainty" / f"{file.stem}.npy").exists():
            raise InputError(
                f"{file} was not written by ause, and is never overwritten: choose another --out"
            )
    return folder
