from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Gates, Waived
from ause_ros.cli.terminal import GATE_FAILED, apply_gates, console, say
from ause_ros.report.compare import Comparison
from ause_ros.report.document import read_report
from ause_ros.report.gates import Gate


def command(
    a: Annotated[Path, typer.Argument(help="The report before: its folder, or its report.json.")],
    b: Annotated[Path, typer.Argument(help="The report after. Gates judge this one.")],
    gate: Gates = None,
    waive: Waived = None,
) -> None:
    """Set two reports side by side. A gate such as 'iou_change>=-0.02' judges B minus A."""
    gates = [Gate.parse(text) for text in gate or ()]
    comparison = Comparison(read_report(a), read_report(b))
    console.print(comparison.table())
    for note in comparison.notes():
        say(note)
    if not apply_gates(gates, comparison.after, comparison.before, waive or []):
        raise typer.Exit(GATE_FAILED)
