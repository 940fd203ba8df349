import json
import os
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Given, OptionalSource, with_settings
from ause_ros.cli.terminal import say, warn
from ause_ros.core.errors import InputError
from ause_ros.core.pairing import DEFAULT_TOLERANCE, points_digest
from ause_ros.core.scan import Fault, Scan
from ause_ros.core.stamps import stamp_name, variant_name
from ause_ros.evaluation.ledger import scan_key
from ause_ros.sources.playlist import ScanRange, playlist, scan_ranges
from ause_ros.sources.settings import Purpose, SourceSettings
from ause_ros.sources.street import Street

Rate = Annotated[float, typer.Option(min=0.01, help="The highest rate, in scans per second.")]
Loop = Annotated[bool, typer.Option("--loop", help="Start again at the end, until Ctrl-C.")]


def open_playlist(source: Path | None, reading: Given, wanted: Purpose) -> list[ScanRange]:
    """The scans of `source`, or of a simulated street if there is none."""
    if source is None and reading:
        raise InputError(f"{', '.join(reading)} needs a SOURCE")
    if source is None:
        return scan_ranges([Street(planted=True)])
    return playlist([source], reading.over(SourceSettings()), wanted)


@with_settings(reading=SourceSettings())
def command(
    source: OptionalSource = None,
    *,
    rate: Rate = 10.0,
    loop: Loop = False,
    lockstep: Annotated[
        bool, typer.Option("--lockstep", help="Wait for the monitor to score each scan.")
    ] = False,
    truth_field: Annotated[str, typer.Option(help="The field that marks a bag's topic as labels.")] = "label",
    tolerance: Annotated[
        float, typer.Option(min=0, help="Seconds between a scan's stamp and its labels'.")
    ] = DEFAULT_TOLERANCE,
    log: Annotated[
        Path | None, typer.Option(help="A new file that gets a line of JSON for each scan.")
    ] = None,
    reading: Given,
) -> None:
    """Publish `points`, `labels` and TF with their recorded stamps, once something subscribes."""
    from ause_ros.ros.player import Player
    from ause_ros.ros.process import ros_context

    ranges = open_playlist(source, reading, Purpose(truth_field=truth_field, tolerance=tolerance))
    if not source and not lockstep:
        say("playing a simulated street, with three wrong labels planted")
    scans = chain.from_iterable(chain.from_iterable(repeat(ranges)) if loop else ranges)
    with ros_context([]) as stop, open(log or os.devnull, "x" if log else "w", buffering=1) as lines:
        sources = {id(scan_range.source): scan_range.source for scan_range in ranges}.values()
        # Each source has a fixed frame of its own, and TF could not tell them apart.
        player = Player(stop.is_set, any(each.labelled for each in sources), with_poses=len(sources) == 1)
        for scan in player.play(scans, rate, lockstep):
            if isinstance(scan, Fault):
                warn(f"skipped {scan.name}: {scan.reason}")
            if log:
                print(json.dumps(_log_entry(scan)), file=lines)
        player.destroy_node()


def _log_entry(scan: Scan | Fault) -> dict[str, object]:
    if isinstance(scan, Fault):
        return {"scan": scan.name, "fault": scan.reason}
    stamp, digest = scan.points.stamp, points_digest(scan.points)
    return {
        "scan": scan.name,
        "stamp": stamp_name(stamp),
        "labelled": scan.labels is not None,
        "key": scan_key(scan.points, digest),
        "variant_name": variant_name(stamp, digest),
    }
