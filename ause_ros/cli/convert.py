from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Given, with_settings
from ause_ros.cli.terminal import SCANS_LOST, begin_work, progress_bar, say, warn
from ause_ros.data.scan import Fault, Scan
from ause_ros.data.source_settings import Purpose, SourceSettings
from ause_ros.replay.playlist import playlist


@with_settings(reading=SourceSettings())
def command(
    source: Annotated[Path, typer.Argument(help="A SemanticKITTI sequence or root, or a bag.")],
    bag: Annotated[Path, typer.Argument(help="The folder of the new bag.")],
    *,
    reading: Given,
) -> None:
    """Write a ROS 2 bag with /points and /labels."""
    from ause_ros.data.bags import write_bag

    begin_work()
    run = playlist([source], reading.over(SourceSettings()), Purpose())
    total, faults = sum(map(len, run)), []

    def scans() -> Iterator[Scan]:
        with progress_bar("scans", total) as advance:
            for scan in (scan for stretch in run for scan in stretch):
                if isinstance(scan, Fault):
                    faults.append(f"skipped {scan.name}: {scan.reason}")
                else:
                    yield scan
                advance(1)

    write_bag(scans(), bag)
    for warning in (losses := [*faults, *(w for stretch in run for w in stretch.source.warnings)]):
        warn(warning)
    say(f"wrote {total - len(faults)} of {total} scans to {bag}")
    raise typer.Exit(SCANS_LOST if losses else 0)
