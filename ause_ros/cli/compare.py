from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Gates, Waived
from ause_ros.cli.terminal import GATE_FAILED, apply_gates, say, show
from ause_ros.core.classes import ClassSet
from ause_ros.report.compare import Comparison
from ause_ros.report.document import read_report
from ause_ros.report.gates import Gate, check_gates


def command(
    a: Annotated[Path, typer.Argument(help="The report before: its folder, or its report.json.")],
    b: Annotated[Path, typer.Argument(help="The report after. Gates judge this one.")],
    gate: Gates = None,
    waive: Waived = None,
    label_classes: Annotated[
        str, typer.Option(help="For two class sets: a set whose `covers` say which classes belong together.")
    ] = "",
) -> None:
    """Set two reports side by side. A gate such as 'iou_change>=-0.02' judges B minus A."""
    gates, waived = [Gate.parse(text) for text in gate or ()], waive or []
    coarse = ClassSet.load(label_classes) if label_classes else None
    comparison = Comparison(read_report(a), read_report(b), coarse)
    check_gates(
        gates, waived, {**comparison.after.classes, **comparison.summaries[1].classes}, comparing=True
    )
    show(comparison.table())
    for note in comparison.notes():
        say(note)
    if not apply_gates(gates, comparison.after, comparison, waived):
        raise typer.Exit(GATE_FAILED)
