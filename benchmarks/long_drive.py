"""The memory of `ause calibrate` and `ause survey`, and their rate beside the bare segmenter's."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ause_ros import Segmenter
from ause_ros.core.memory import keep_freed_memory
from ause_ros.evaluation.calibration import calibrate, gather
from ause_ros.evaluation.predictions import purpose
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.evaluation.survey.run import survey
from ause_ros.report.survey import write_survey
from ause_ros.sources.playlist import playlist
from ause_ros.sources.settings import SourceSettings
from benchmarks.timing import first_scans, parser, points_of


def looped(sequence: Path, scans: int, folder: Path) -> Path:
    """A sequence of links to the scans of `sequence`, over and over. Their stamps differ, so each counts."""
    for leaf, suffix in ("velodyne", ".bin"), ("labels", ".label"):
        files = sorted((sequence / leaf).resolve().glob(f"*{suffix}"))
        (folder / leaf).mkdir(parents=True)
        for number in range(scans):
            (folder / leaf / f"{number:06}{suffix}").symlink_to(files[number % len(files)])
    return folder


def rates(drive: Path, scans: int, out: Path, clock: Callable[[], float]) -> None:
    """In turns, so that a slow moment of the machine falls on all alike."""
    segmenter, settings = Segmenter.load(), EvaluationSettings()
    ranges = playlist([drive], SourceSettings(), purpose(settings, scoring=False))
    points = [points_of(scan) for scan in first_scans(drive)]
    jobs: dict[str, Callable[[], object]] = {
        "segmenter": lambda: [len(segmenter(points[n % len(points)]).label) for n in range(scans)],
        "calibrate": lambda: calibrate(gather(ranges, settings, segmenter), 0.95, 1),
        "survey": lambda: write_survey(survey(ranges, settings, segmenter), out),
    }
    seconds = np.zeros((3, len(jobs)))
    for turn in seconds:
        for at, job in enumerate(jobs.values()):
            start = clock()
            job()
            turn[at] = clock() - start
    best = seconds.min(axis=0)
    for name, took in zip(jobs, best, strict=True):
        print(f"{name:10} {scans / took:6.1f} scans a second, {best[0] / took:.2f} of the bare segmenter's")


def peak_megabytes(*arguments: str | Path) -> float:
    process = subprocess.Popen(
        [sys.executable, "-m", "ause_ros", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lengths", type=int, nargs="*", default=[100, 1000], help="scans, for the memory")
    options.add_argument("--cpu-time", action="store_true", help="for a machine that is busy with other work")
    arguments = options.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for scans in arguments.lengths:  # first, since a child's peak is at least its parent's size
            drive = looped(arguments.sequence, scans, folder / str(scans))
            for command, out in ("calibrate", "model.safetensors"), ("survey", "survey"):
                peak = peak_megabytes(command, drive, "--out", folder / out)
                print(f"{command:10} {scans:5} scans: at most {peak:.0f} MB", flush=True)
        clock = time.process_time if arguments.cpu_time else time.perf_counter
        rates(looped(arguments.sequence, 100, folder / "timed"), 100, folder / "survey", clock)


if __name__ == "__main__":
    main()
