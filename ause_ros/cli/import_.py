from pathlib import Path
from typing import Annotated

import typer

from ause_ros.core.errors import InputError


def command(
    checkpoint: Annotated[Path, typer.Argument(help="The published file, often named just SalsaNext.")],
    out: Annotated[Path, typer.Option(help="The new model file, ending in .safetensors.")],
    classes: Annotated[
        str, typer.Option(help="The class set of its outputs after unlabeled.")
    ] = "semantickitti",
) -> None:
    """Make a model file of a SalsaNext checkpoint. No code in the checkpoint is run."""
    from ause_ros.core.classes import ClassSet
    from ause_ros.core.model_file import SUFFIX
    from ause_ros.segmentation.importers.salsanext import import_salsanext

    if out.exists() or out.suffix != SUFFIX:
        raise InputError(f"--out is {out}, but must be a new file whose name ends in {SUFFIX}")
    import_salsanext(checkpoint, ClassSet.load(classes)).save(out)
    print(f"wrote {out}. It has no σ head: `ause train --start-from {out}` adds one")
