from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from ause_ros.cli.options import Given, Out, Sources, with_settings
from ause_ros.cli.terminal import begin_work, console, progress_bar, say
from ause_ros.core.errors import InputError
from ause_ros.evaluation.result import Result
from ause_ros.report.folder import check_folder, write_report
from ause_ros.report.tables import class_table
from ause_ros.sources.settings import SourceSettings
from ause_ros.training.recipe import Recipe

HeldOut = Annotated[list[Path] | None, typer.Option(help="A source to validate on. Repeatable.")]
RecipeName = Annotated[
    str,
    typer.Option(help="A YAML file, or a bundled recipe such as starter or finetune. Options override it."),
]


def train(
    sources: list[Path],
    held_out: list[Path],
    reading: Given,
    recipe: Recipe,
    out: Path,
    validated: bool = False,
) -> Result | None:
    """Returns the validation's result, if there is one. With `validated`, there must be."""
    from ause_ros.training.pipeline import MODEL, Training
    from ause_ros.training.sources import TrainingData
    from ause_ros.training.start import classes_to_predict, load_base

    base = load_base(recipe)
    classes = classes_to_predict(recipe, base)
    data = TrainingData.open(sources, held_out, reading.over(SourceSettings()), recipe, classes)
    if validated and not data.validation:
        raise InputError("there is nothing to validate on: give --validate, or a root with sequence 08")
    say(f"{sum(map(len, data.training))} scans to train on, {sum(map(len, data.validation))} to validate on")
    training = Training(data, recipe, classes, base, check_folder(out))
    if training.fits_sigma:
        say("fitting a σ head; all other weights stay as they are")
        result = training.train()
    else:
        result = _with_progress(training.train, recipe.steps)
    say(f"wrote {out / MODEL}")
    return result


def _with_progress(train: Callable[..., Result | None], steps: int) -> Result | None:
    """Where the output goes to a file, a line now and then stands in for the bar."""
    with progress_bar("training", steps) as update:

        def progress(step: int, loss: float) -> None:
            update(None, completed=step, description=f"loss {loss:.3f}")
            if not console.is_terminal and step % max(min(steps // 20, 100), 1) == 0:
                say(f"step {step} of {steps}: loss {loss:.3f}")

        return train(progress)


def _recipe(name: str, changes: Given, out: Path) -> Recipe:
    """A checkpoint of format 1 resumes with the bundled recipe as it was then."""
    from ause_ros.training.checkpoint import FREE_ON_RESUME, format_1_recipe
    from ause_ros.training.pipeline import CHECKPOINT

    recipe = Recipe.load(name)
    if not Path(name).is_file() and (stored := format_1_recipe(out / CHECKPOINT)):
        then = Recipe.load("kitti") if name == "starter" else recipe
        recipe = stored.updated({setting: getattr(then, setting) for setting in FREE_ON_RESUME})
    return recipe.with_options(changes)


@with_settings(changes=Recipe(), reading=SourceSettings())
def command(
    sources: Sources,
    *,
    out: Out,
    recipe: RecipeName = "starter",
    validate: HeldOut = None,
    changes: Given,
    reading: Given,
) -> None:
    """Train OUT/model.safetensors. The same command resumes a run that was stopped.

    The defaults below are those of an empty recipe. For several GPUs or machines:
    torchrun --nproc-per-node N -m ause_ros train ...
    """
    begin_work()
    if result := train(sources, validate or [], reading, _recipe(recipe, changes, out), out):
        console.print(class_table(write_report(result, out)))
