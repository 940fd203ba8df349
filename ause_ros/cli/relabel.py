import csv
import io
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from ause_ros.cli.options import Given, Out, with_settings
from ause_ros.cli.terminal import SCANS_LOST, begin_work, progress_bar, say, warn
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.label_map import LabelMap
from ause_ros.core.scan import Fault, Scan
from ause_ros.evaluation.matching import match
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.findings.corrections import Correction, Corrector
from ause_ros.findings.worklist import as_text, for_spreadsheets, read_verdicts
from ause_ros.report.folder import check_folder
from ause_ros.report.rendering import counted
from ause_ros.sources.playlist import ScanRange, playlist, require_labels
from ause_ros.sources.settings import SourceSettings


@with_settings(source=SourceSettings())
def command(
    sources: Annotated[list[Path], typer.Argument(help="What was evaluated.", metavar="SOURCE...")],
    result: Annotated[Path, typer.Argument(help="That evaluation's folder, or its result.npz.")],
    *,
    verdicts: Annotated[Path, typer.Option(help="Its findings.csv, with the verdicts filled in.")],
    out: Out,
    source: Given,
) -> None:
    """Write every scan's labels, corrected by the verdicts, as OUT/labels/SCAN.label.

    The verdict `label` gives a finding's points the predicted class, `model` leaves them alone, and a
    class name gives them that class. Instance ids are kept, and the original labels are never changed.
    OUT/changes.csv lists what was changed.

    Exit code: 0 all is well, 2 bad input, 3 some scans could not be read.
    """
    begin_work()
    target, evaluated = check_folder(out / "labels"), Result.load(result)
    if target.exists() and any(target.iterdir()):
        raise InputError(
            f"{target} already holds files, and labels are never overwritten: choose another --out"
        )
    if not (judged := read_verdicts(verdicts)):
        raise InputError(f"{verdicts} has no verdicts: fill in its verdict column, and save it as CSV")
    corrector = Corrector(evaluated.audit, judged, _label_map(evaluated))
    ranges = playlist(sources, source.over(SourceSettings()), purpose(evaluated.settings, scoring=True))
    require_labels(ranges)

    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=".draft") as draft:
        with progress_bar("scans", sum(map(len, ranges))) as advance:
            written, losses = _write(ranges, evaluated, corrector, Path(draft, "labels"), advance)
        corrector.finish()
        if not written:
            raise InputError(f"no labels could be read: {'; '.join(losses[:3])}")
        Path(draft, "labels").replace(target)
    (out / "changes.csv").write_bytes(_changes(corrector.corrections))

    for each in corrector.corrections:
        change = f"{each.finding.id}: {each.finding.truth} to {each.name}"
        if each.points:
            say(f"{change}, {counted(each.points, 'point')} in {counted(each.scans, 'scan')}")
        else:
            warn(f"{change} changed nothing: its scans are missing, or another verdict covers its points")
    for loss in losses:
        warn(loss)
    changed = counted(sum(each.points for each in corrector.corrections), "point")
    say(f"{counted(len(judged), 'verdict')} changed {changed}. Wrote {counted(written, 'scan')} to {target}")
    raise typer.Exit(SCANS_LOST if losses else 0)


def _label_map(result: Result) -> LabelMap:
    """Format 1 stored only the name of the labels' class set."""
    label_map = result.label_map or LabelMap.of(result.classes, result.settings.label_classes)
    if label_map.merged.names != result.classes.names:
        raise InputError(
            f"{result.settings.label_classes} has changed since this result was made: evaluate again"
        )
    return label_map


def _write(
    ranges: list[ScanRange],
    result: Result,
    corrector: Corrector,
    folder: Path,
    advance: Callable[[int], None],
) -> tuple[int, list[str]]:
    """Returns the number of files, and a warning for each loss."""
    written, losses = 0, []
    for scan_range in ranges:
        prefix = _evaluated_prefix(scan_range, result.audit.prefixes())
        for scan in scan_range:
            advance(1)
            file = folder / f"{scan.name}.label"
            if isinstance(scan, Fault):
                losses.append(f"skipped {scan.name}: {scan.reason}")
            elif scan.labels is not None and not file.exists():  # a looped bag repeats its scans
                xyz = np.stack(scan.points.xyz())
                try:
                    labels = _labels_by_point(scan, xyz, result.settings, corrector.label_map.labels)
                except InputError as error:
                    losses.append(f"skipped {scan.name}: {error}")
                    continue
                name = prefix + scan.name.removeprefix(scan_range.prefix)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(corrector(name, xyz, labels, scan.pose).astype("<u4").tobytes())
                written += 1
        losses += scan_range.source.warnings
    return written, losses


def _evaluated_prefix(scan_range: ScanRange, known: set[str]) -> str:
    """The prefix that this source's scans have in the result, which may hold more sources than are given."""
    if scan_range.prefix:
        return scan_range.prefix
    drive = min(known) if len(known) == 1 else scan_range.source.name
    return f"{drive}/" if drive else ""


def _labels_by_point(
    scan: Scan, xyz: np.ndarray, settings: EvaluationSettings, classes: ClassSet
) -> np.ndarray:
    """uint32 labels in the order of the scan's points. A point that has none gets an ignored id."""
    assert scan.labels is not None
    labels = scan.labels.field(settings.fields.truth, "fields.truth")
    scored = classes.indices(labels) > 0
    matched = match(scan.points, xyz, scan.labels, scored, settings.pairing, scan.transforms)
    has_label = matched.arranged(np.ones(len(labels), bool))
    by_point = np.where(has_label, matched.arranged(labels.astype(np.uint32)), classes.no_prediction)
    return by_point[: xyz.shape[1]].astype(np.uint32)


def _changes(corrections: list[Correction]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["id", "from", "to", "scans", "points"])
    for each in corrections:
        writer.writerow(
            [each.finding.id, as_text(each.finding.truth), as_text(each.name), each.scans, each.points]
        )
    return for_spreadsheets(text.getvalue())
