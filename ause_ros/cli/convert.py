from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Given, with_settings
from ause_ros.cli.terminal import SCANS_LOST, begin_work, progress_bar, say, warn
from ause_ros.core.scan import Fault, Scan
from ause_ros.sources.playlist import playlist
from ause_ros.sources.settings import Purpose, SourceSettings


@with_settings(reading=SourceSettings())
def command(
    source: Annotated[Path, typer.Argument(help="A SemanticKITTI sequence or root, or a bag.")],
    bag: Annotated[Path, typer.Argument(help="The folder of the new bag.")],
    *,
    reading: Given,
) -> None:
    """Write a ROS 2 bag with /points and /labels."""
    from ause_ros.sources.bag_messages import write_bag

    begin_work()
    run = playlist([source], reading.over(SourceSettings()), Purpose())
    total, faults = sum(map(len, run)), []

    def scans() -> Iterator[Scan]:
        with progress_bar("scans", total) as advance:
            for scan in (scan for scan_range in run for scan in scan_range):
                if isinstance(scan, Fault):
                    faults.append(f"skipped {scan.name}: {scan.reason}")
                else:
                    yield scan
                advance(1)

    write_bag(scans(), bag)
    for warning in (losses := [*faults, *(w for scan_range in run for w in scan_range.source.warnings)]):
        warn(warning)
    say(f"wrote {total - len(faults)} of {total} scans to {bag}")
    raise typer.Exit(SCANS_LOST if losses else 0)
