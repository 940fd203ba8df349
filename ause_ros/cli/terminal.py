"""What commands show, and the exit code that goes with it."""

import logging
import os
import signal
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from ause_ros.core.errors import InputError
from ause_ros.core.memory import keep_freed_memory
from ause_ros.evaluation.result import Result
from ause_ros.metrics.promise import TrustedPoints
from ause_ros.report.compare import Comparison
from ause_ros.report.document import Report
from ause_ros.report.flaws import flaws
from ause_ros.report.folder import REPLAY, WORKLIST, write_report
from ause_ros.report.gates import Gate
from ause_ros.report.runs import folder_for
from ause_ros.report.tables import class_table

GATE_FAILED, SCANS_LOST, INTERRUPTED = 1, 3, 130
SOURCES_LISTED, FAULTS_LISTED = 5, 5  # in the terminal; the report has more
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


def warn(message: str) -> None:
    errors.print(f"warning: {message}", soft_wrap=True, style="yellow")


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (say if record.levelno < logging.WARNING else warn)(record.getMessage())


def show(table: Table) -> None:
    """Print a table at its full width, even where the terminal is narrower: no number is cut off."""
    needed = console.measure(table, options=console.options.update_width(10_000)).maximum
    table.width = needed if needed > console.width else None
    console.print(table, crop=False)


def begin_work() -> None:
    """For commands that go through scans. SIGTERM and SIGHUP then end them as tidily as Ctrl-C."""
    keep_freed_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _hang_up)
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


def conclude(
    result: Result, out: Path, gates: list[Gate], waived: list[str], replay: Path | None = None
) -> None:
    """Write and show the report, and exit with the code that it calls for. `replay` is a draft to keep."""
    if not result.tally.confusion[1:].any():
        raise (
            KeyboardInterrupt if result.partial else InputError(f"nothing could be scored; {_cause(result)}")
        )
    folder = folder_for(result, out)
    with uninterrupted():
        report = write_report(result, folder)
        if replay:
            replay.replace(folder / REPLAY)
        elif (folder / REPLAY).exists():
            warn(f"{folder / REPLAY} is from an earlier evaluation: give --record to write it anew")
    _describe(report, result)
    counts = ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in report.scans.items())
    say(f"Interrupted: {counts}." if result.partial else f"{counts}.")
    beside = ", ".join(["report.json", WORKLIST, REPLAY] if replay else ["report.json", WORKLIST])
    say(f"Wrote {folder / 'report.html'}, with {beside} and more.")
    if folder != out:
        say(f"The earlier report in {out} is more complete, and was kept.")
    passed = apply_gates(gates, report, None, waived)
    if result.partial:
        raise typer.Exit(INTERRUPTED)
    raise typer.Exit(GATE_FAILED if not passed else SCANS_LOST if "lost" in flaws(report) else 0)


def apply_gates(gates: list[Gate], report: Report, comparison: Comparison | None, waived: list[str]) -> bool:
    """Say how each gate ends, and return whether all have passed."""
    failures = [gate.failure(report, comparison, waived) for gate in gates]
    for gate, failure in zip(gates, failures, strict=True):
        say(f"gate {gate.text} FAILED: {failure}" if failure else f"gate {gate.text} passed")
    return not any(failures)


def tell_of_input(result: Result) -> bool:
    """Say what was read, and warn of what was wrong with it. Returns whether any of it was lost."""
    for source, topics in list(result.topics.items())[:SOURCES_LISTED]:
        say(f"{source}: " + ", ".join(f"{role} from {topic}" for role, topic in topics.items()))
    for source, (_, sensor) in sorted(result.sensors.items())[:SOURCES_LISTED]:
        say(f"sensor of {source}: {sensor}" if len(result.sources) > 1 else f"sensor: {sensor}")
    skipped = [f"skipped {scan}: {reason}" for scan, reason in result.faults[:FAULTS_LISTED]]
    if len(result.faults) > FAULTS_LISTED:
        skipped.append(f"{result.scan_counts()['skipped']} scans were skipped in all")
    for warning in [*result.all_warnings(), *skipped]:
        warn(warning)
    return bool(result.faults or result.warnings)


def _describe(report: Report, result: Result) -> None:
    show(class_table(report))
    if (trusted := report.overall.trusted) and trusted.points:
        say(_trust_line(trusted, broken=bool(report.broken_promises())))
    tell_of_input(result)
    kind = "confident error" if report.has_uncertainty else "disagreement"
    for finding in result.findings[:3]:
        where = f"{finding.summary}, best seen" if finding.scans > 1 else f"{finding.caption},"
        say(f"{kind} {finding.id}: {where} in scan {finding.scan}")
    if result.findings and report.findings_note:
        say(report.findings_note)
    flattering = [flaw for kind, flaw in flaws(report).items() if kind not in ("partial", "lost")]
    for warning in [*flattering, *report.broken_promises()]:
        warn(warning)


def _trust_line(trusted: TrustedPoints, broken: bool) -> str:
    line = f"{trusted.share:.0%} of the points are trusted, and {trusted.precision:.1%} of those are right."
    if trusted.promised is None:
        return line
    outcome = "is broken" if broken else "holds for every class"
    return f"{line} The promise of {100 * trusted.promised:g}% {outcome}."


def _cause(result: Result) -> str:
    if result.faults:
        return "{}: {}".format(*result.faults[0])
    if result.scans:
        return "every label is ignored, or lies outside the roi"
    return "no scan has labels with its stamp: if they differ by more than rounding, set pairing.tolerance"


def _hang_up(*_: object) -> None:
    """The terminal is gone, and writing to it would fail before the report is saved."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in 1, 2:
        if stat.S_ISCHR(os.fstat(descriptor).st_mode):
            os.dup2(nowhere, descriptor)
    raise KeyboardInterrupt


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore the signals that would end the command, for the moment that it takes to save its work."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
