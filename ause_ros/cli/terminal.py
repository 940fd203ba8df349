"""What commands show, and the exit code that goes with it."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ause_ros.core.errors import InputError
from ause_ros.core.memory import keep_freed_memory
from ause_ros.evaluation.result import Result
from ause_ros.report.document import Report
from ause_ros.report.folder import write_report
from ause_ros.report.gates import Gate
from ause_ros.report.tables import class_table

GATE_FAILED, SCANS_LOST, INTERRUPTED = 1, 3, 130
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


def warn(message: str) -> None:
    errors.print(f"warning: {message}", soft_wrap=True, style="yellow")


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (say if record.levelno < logging.WARNING else warn)(record.getMessage())


def begin_work() -> None:
    """For commands that go through scans. SIGTERM then ends them as tidily as Ctrl-C."""
    keep_freed_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = logging.getLogger("ause_ros")
    log.handlers = [_Log()]
    log.setLevel(logging.INFO)


@contextmanager
def progress_bar(what: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields `update(advance, **fields)`."""
    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=errors, refresh_per_second=2
    ) as bar:
        task = bar.add_task(what, total=total)
        yield lambda advance, **fields: bar.update(task, advance=advance, **fields)


def conclude(result: Result, out: Path, gates: list[Gate], waived: list[str]) -> None:
    """Write and show the report, then exit with the code that the run deserves."""
    if not result.tally.confusion[1:].any():
        if result.partial:
            raise KeyboardInterrupt
        cause = (
            "{}: {}".format(*result.faults[0])
            if result.faults
            else "no point in the roi has a label with its scan's stamp"
        )
        raise InputError(f"nothing could be scored; {cause}")
    report = write_report(result, out)
    console.print(class_table(report))
    for finding in result.findings[:3]:
        say(f"confident error in scan {finding.scan}: {finding.caption}")
    for warning in [*report.warnings, *(f"skipped {scan}: {reason}" for scan, reason in result.faults[:20])]:
        warn(warning)
    counts = ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in report.scans.items())
    say(f"{'partial run: ' * result.partial}{counts}. Wrote {out / 'report.html'} and report.json")
    failed = not apply_gates(gates, report, None, waived)
    lost = result.counts["skipped"] or result.warnings
    raise typer.Exit(INTERRUPTED if result.partial else GATE_FAILED if failed else SCANS_LOST if lost else 0)


def apply_gates(gates: list[Gate], report: Report, before: Report | None, waived: list[str]) -> bool:
    failures = [gate.failure(report, before, waived) for gate in gates]
    for gate, failure in zip(gates, failures, strict=True):
        say(f"gate {gate.text} FAILED: {failure}" if failure else f"gate {gate.text} passed")
    return not any(failures)
