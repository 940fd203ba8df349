from dataclasses import replace

from ause_ros.cli.options import Given, Out, Sources, with_settings
from ause_ros.cli.terminal import begin_work, console
from ause_ros.cli.train import HeldOut, RecipeName, train
from ause_ros.report.folder import write_report
from ause_ros.report.tables import paper_table
from ause_ros.sources.settings import SourceSettings
from ause_ros.training.recipe import Recipe


@with_settings(changes=Recipe(), reading=SourceSettings())
def command(
    sources: Sources,
    *,
    out: Out,
    recipe: RecipeName = "paper",
    validate: HeldOut = None,
    changes: Given,
    reading: Given,
) -> None:
    """Train a narrow SalsaNext under XE and under wXE, evaluate both, and print Table I."""
    begin_work()
    base, reports = Recipe.load(recipe).with_options(changes), {}
    for name in "XE", "wXE":
        loss = name.lower()
        if result := train(sources, validate or [], reading, replace(base, loss=loss), out / loss, True):
            reports[name] = write_report(result, out / loss)
    if reports:
        console.print(paper_table(reports))
