"""A source's scans as the points that a `Segmenter` takes."""

from collections.abc import Iterator

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault, Scan
from ause_ros.segmentation.intensity import MEMORY, SensorReader
from ause_ros.segmentation.sensor import Sensor
from ause_ros.sources.playlist import ScanRange

Job = tuple[Scan | Fault, np.ndarray | None, str]  # a scan, its points, any doubt of their intensity


def jobs(scan_range: ScanRange, sensor: Sensor | None) -> Iterator[Job]:
    """In order, as the node would read them. Without a `sensor`, the points are not needed."""
    if sensor is None:
        yield from ((scan, None, "") for scan in scan_range)
        return
    read, lead = (SensorReader(sensor), min(scan_range.start, MEMORY - 1))  # earlier scans vote on the scale
    for number, scan in enumerate(
        ScanRange(scan_range.source, scan_range.start - lead, scan_range.stop, scan_range.prefix)
    ):
        try:
            job: Job = scan, read(scan.points) if isinstance(scan, Scan) else None, read.doubt
        except InputError as error:
            job = Fault(scan.name, str(error)), None, ""
        if number >= lead:
            yield job
