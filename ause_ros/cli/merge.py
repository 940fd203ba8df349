from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Gates, Out, Waived
from ause_ros.cli.terminal import conclude, warn
from ause_ros.core.errors import InputError
from ause_ros.evaluation.result import Result
from ause_ros.report.folder import check_folder
from ause_ros.report.gates import Gate, check_gates


def command(
    results: Annotated[list[Path], typer.Argument(help="Report folders, or their result.npz files.")],
    out: Out,
    gate: Gates = None,
    waive: Waived = None,
) -> None:
    """Join results into the report that one evaluation of all their scans would have given.

    Results that share scans, or that differ in a setting that changes the counts, are refused.
    """
    check_folder(out)
    gates, waived = [Gate.parse(text) for text in gate or ()], waive or []
    whole = Result.load(results[0])
    check_gates(gates, waived, whole.classes.names, comparing=False)
    if len(results) > 1:
        _name_sources(whole, results[0], taken=[])
    for path in results[1:]:
        part = Result.load(path)
        _name_sources(part, path, whole.sources)
        try:
            whole.merge(part)
        except InputError as error:
            raise InputError(f"cannot add {path} to the results before it: {error}") from None
    if whole.format_1_digests and len(results) > 1:
        warn("a result of format 1 does not list its scans, so scans that it shares with others count twice")
    conclude(whole, out, gates, waived)


def _name_sources(result: Result, path: Path, taken: list[str]) -> None:
    """Start each scan's name with its source's, which must not be `taken`. A monitor's is its folder's."""
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    names: dict[str, str] = {}
    for source in result.sources or [folder.name]:
        candidates = (f"{source}#{number}" if number > 1 else source for number in count(1))
        names[source] = next(name for name in candidates if name not in [*taken, *names.values()])

    def renamed(scan: str) -> str:
        if len(result.sources) <= 1:
            return f"{next(iter(names.values()))}/{scan}"
        source, slash, rest = scan.partition("/")
        return names.get(source, source) + slash + rest

    result.rename(renamed)
    result.topics = {names.get(source, source): topics for source, topics in result.topics.items()}
    result.sensors = {names.get(source, source): found for source, found in result.sensors.items()}
    result.sources = list(names.values())
