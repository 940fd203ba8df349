"""A source's scans as the points that a `Segmenter` takes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault, Scan
from ause_ros.segmentation.intensity import SensorReader
from ause_ros.sources.playlist import ScanRange

Job = tuple[Scan | Fault, np.ndarray | None, str]  # a scan, its points, and a warning about their intensity


def jobs(scan_range: ScanRange, read: SensorReader | None) -> Iterator[Job]:
    """In order, as the node would read them. `read` is a new `Segmenter.reader()`, or None for no points."""
    if read is None:
        yield from ((scan, None, "") for scan in scan_range)
        return
    lead = min(scan_range.start, read.memory)  # earlier scans vote on the intensity's scale
    for number, scan in enumerate(replace(scan_range, start=scan_range.start - lead)):
        try:
            job: Job = (
                scan,
                read(scan.points, scan.transforms) if isinstance(scan, Scan) else None,
                read.warning,
            )
        except InputError as error:
            job = Fault(scan.name, str(error)), None, ""
        if number >= lead:
            yield job
