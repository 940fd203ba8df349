from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Given, with_settings
from ause_ros.cli.terminal import SCANS_LOST, begin_work, progress_bar, say, warn
from ause_ros.core.errors import InputError
from ause_ros.core.pairing import DEFAULT_TOLERANCE
from ause_ros.core.scan import Fault, Scan
from ause_ros.core.transforms import TransformTree
from ause_ros.sources.playlist import ScanRange, playlist, require_labels
from ause_ros.sources.settings import Purpose, SourceSettings

LABEL = "label"
DRIVES_APART = 10_000.0  # m between the maps of several sequences, whose origins have nothing in common


@with_settings(reading=SourceSettings())
def command(
    source: Annotated[Path, typer.Argument(help="A folder of scans, a data set's root, or a bag.")],
    bag: Annotated[Path, typer.Argument(help="The new bag: a file that ends in .mcap, or else a folder.")],
    *,
    truth_field: Annotated[
        str, typer.Option("--fields.truth", help="The source's field with the labels. It becomes `label`.")
    ] = LABEL,
    tolerance: Annotated[
        float,
        typer.Option(
            "--pairing.tolerance", min=0, max=10, help="Seconds by which a label's stamp may differ."
        ),
    ] = DEFAULT_TOLERANCE,
    reading: Given,
) -> None:
    """Write a ROS 2 bag with /points and /labels, and with /tf and /tf_static where poses are known."""
    from ause_ros.sources.bag_writer import write_bag

    begin_work()
    ranges = playlist(
        [source], reading.over(SourceSettings()), Purpose(True, False, truth_field, tolerance=tolerance)
    )
    if truth_field != LABEL:
        require_labels(ranges)
    faults: list[str] = []
    write_bag(_scans(ranges, truth_field, faults), bag)
    for warning in (losses := [*faults, *_source_losses(ranges)]):
        warn(warning)
    if left := [topic for each in ranges for topic in getattr(each.source, "other_topics", ())]:
        say(f"not copied: {', '.join(left)}. If one holds labels, name their field with --fields.truth")
    total = sum(map(len, ranges))
    say(f"wrote {total - len(faults)} of {total} scans to {bag}")
    raise typer.Exit(SCANS_LOST if losses else 0)


def _scans(ranges: list[ScanRange], truth_field: str, faults: list[str]) -> Iterator[Scan]:
    """Those that can be read. The others are added to `faults`."""
    with progress_bar("scans", total := sum(map(len, ranges))) as advance:
        for number, scan_range in enumerate(ranges):
            for scan in scan_range:
                try:
                    if isinstance(scan, Fault):
                        raise InputError(scan.reason)
                    yield _shifted(_with_usual_label(scan, truth_field), number * DRIVES_APART)
                except InputError as error:
                    faults.append(f"skipped {scan.name}: {error}")
                advance(1)
    if len(faults) == total:
        raise InputError(f"no scan could be read; {faults[0]}")


def _with_usual_label(scan: Scan, truth_field: str) -> Scan:
    """Only the labels may have a `label` field, or a reader could not tell which topic holds them."""
    points = {name: column for name, column in scan.points.fields.items() if name not in (LABEL, truth_field)}
    labels = scan.labels
    if labels is not None:
        labels = labels.only_labels(truth_field)
        labels = replace(labels, fields={**labels.fields, LABEL: labels.field(truth_field)})
    return replace(scan, points=replace(scan.points, fields=points), labels=labels)


def _shifted(scan: Scan, metres: float) -> Scan:
    """With its fixed frame moved along x."""
    if not metres:
        return scan
    fixed, transforms = scan.transforms.fixed_frame(scan.points.frame), TransformTree()
    for parent, child, matrix, stamp in scan.transforms.snapshot(scan.points.stamp):
        shifted = matrix.copy()
        shifted[0, 3] += metres if parent == fixed else 0
        transforms.add(parent, child, shifted, stamp)
    return replace(scan, transforms=transforms)


def _source_losses(ranges: list[ScanRange]) -> Iterator[str]:
    for source in (each.source for each in ranges):
        if unpaired := source.surplus_labels().get("unpaired_labels"):
            yield f"{unpaired} labels of {source.name} have no scan, and were not copied"
        yield from source.warnings
