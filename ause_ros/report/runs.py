"""Where a report goes, so that it never replaces a better one."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from ause_ros.core.errors import InputError
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.evaluation.profile import ProfileFigures
from ause_ros.evaluation.report_file import FILE, read_part, report_file
from ause_ros.evaluation.result import Result
from ause_ros.report.folder import FILES, check_folder, write_report

RUNS, PARTIAL = "runs", "partial"  # folders beside the report
# Two models on one topic would end a run with every scan. After MANY_RUNS, such short runs are not saved.
MANY_RUNS, SHORT_RUN = 100, 3


class _Stored(msgspec.Struct):
    """What decides whether a report is worth more than another."""

    partial: bool
    scans: dict[str, int]
    profile: ProfileFigures
    drift: dict[str, str] = {}


def is_poorer(result: Result, folder: Path) -> bool:
    """Whether the report in `folder` has more scans, or is complete or healthy where `result` is not."""
    with suppress(InputError):  # there is none, or it is damaged
        stored = read_part(folder / FILE, _Stored)
        fewer = (
            result.scans < stored.scans.get("evaluated", 0) or result.profile.scans[0] < stored.profile.scans
        )
        return bool(fewer or (result.partial and not stored.partial) or (result.drift and not stored.drift))
    return False


def folder_for(result: Result, out: Path) -> Path:
    """`out`, unless `result` was interrupted and `out` holds a better report."""
    return out / PARTIAL if result.partial and is_poorer(result, out) else out


class RunFolder:
    """A monitor's `out`. It holds one run's report, and every other run's under `runs/NNN`.

    A run takes the main place when it is saved on request, or when it is no poorer than the report
    there. That report then moves under `runs`. The baseline never gives up its place.
    """

    def __init__(self, out: Path, baseline: str = "") -> None:
        self.out = check_folder(out)
        file = report_file(Path(baseline).expanduser())
        self._holds_baseline = bool(baseline) and file.resolve() == (out / FILE).resolve()
        self._folders: dict[int, Path] = {}  # where each run was last saved

    def save(self, live: LiveEvaluation, requested: bool = False) -> Path | None:
        """Write the current run's report, and return its folder. None: there was nothing worth saving."""
        live.drift()  # the last few scans may not have been judged yet
        result = live.counted()
        size = int(result.profile.scans[0])
        if not requested and size < (SHORT_RUN if len(self._folders) >= MANY_RUNS else 1):
            return None
        folder = self._folders.get(live.run)
        if folder == self.out and result.drift and not requested and not self._stored_drifted():
            folder = self._new_folder()  # the healthy part of this run stays, as a baseline
        elif folder is None:
            keeps_place = self._holds_baseline or (not requested and is_poorer(result, self.out))
            folder = self._new_folder() if keeps_place else self._cleared_main_folder()
        write_report(result, folder, live.recent())
        self._folders[live.run] = folder
        return folder

    def _stored_drifted(self) -> bool:
        with suppress(InputError):
            return bool(read_part(self.out / FILE, _Stored).drift)
        return True

    def _new_folder(self) -> Path:
        folders = (self.out / RUNS / f"{number:03}" for number in count(1))
        return next(folder for folder in folders if not folder.exists())

    def _cleared_main_folder(self) -> Path:
        """`out`, after any report in it was copied under `runs`."""
        if earlier := [self.out / name for name in FILES if (self.out / name).is_file()]:
            folder = self._new_folder()
            try:
                folder.mkdir(parents=True)
                for file in earlier:
                    shutil.copy2(file, folder)
            except OSError as error:
                raise InputError(f"cannot keep the earlier report in {folder}: {error}") from error
        return self.out
