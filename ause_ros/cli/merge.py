from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Gates, Out, Waived
from ause_ros.cli.terminal import conclude
from ause_ros.core.errors import InputError
from ause_ros.evaluation.result import Result
from ause_ros.report.folder import check_folder
from ause_ros.report.gates import Gate


def command(
    results: Annotated[list[Path], typer.Argument(help="Report folders, or their result.npz files.")],
    out: Out,
    gate: Gates = None,
    waive: Waived = None,
) -> None:
    """Join results into the report that one run over all their scans would have given."""
    check_folder(out)
    gates = [Gate.parse(text) for text in gate or ()]
    whole = None
    digests: dict[int, Path] = {}
    for path in results:
        part = Result.load(path)
        if part.digest in digests:
            raise InputError(
                f"{digests[part.digest]} and {path} hold the same scans, which would count twice"
            )
        digests[part.digest] = path
        if len(part.sources) == 1 and len(results) > 1:
            part.rename(partial("{}/{}".format, part.sources[0]))
        whole = whole.merge(part) if whole else part
    assert whole
    conclude(whole, out, gates, waive or [])
