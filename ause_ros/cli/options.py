"""Settings as command-line options, and parameter files as their starting point."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from ause_ros.cli.parameter_file import parameters_for
from ause_ros.core.settings import S, Settings

Command = Callable[..., None]
Out = Annotated[Path, typer.Option(help="The folder to write into.")]
Sources = Annotated[
    list[Path], typer.Argument(help="Bags, or folders of scans or of whole data sets.", metavar="SOURCE...")
]
OptionalSource = Annotated[
    Path | None, typer.Argument(help="A bag, or a folder of scans. Without one, a street is simulated.")
]
Params = Annotated[Path | None, typer.Option(help="The nodes' parameter file. Options override it.")]
Gates = Annotated[
    list[str] | None, typer.Option(help="A limit, such as 'ause<=0.1' or 'car:iou>=0.6'. Repeatable.")
]
Waived = Annotated[
    list[str] | None,
    typer.Option(
        help="Let gates pass over a class that is nearly always wrong, or over one of: "
        "lost, unpaired, coverage, identical. Repeatable."
    ),
]


class Given(dict[str, Any]):
    """The settings of one group that stand on the command line."""

    def over(self, defaults: S, params: Path | None = None) -> S:
        """`defaults`, changed by the parameter file `params`, and then by these."""
        return defaults.updated({**(parameters_for(defaults, params) if params else {}), **self})

    def arguments(self) -> list[str]:
        """These settings as command-line arguments, for a child process."""
        return [f"{flag(n)}={','.join(v) if isinstance(v, list) else v}" for n, v in self.items()]


def with_settings(without: tuple[str, ...] = (), **groups: Settings) -> Callable[[Command], Command]:
    """Add an option for each setting. The command gets a `Given` under each group's name.

    `without` names the settings, or the sections of settings, that the command has no use for.
    """
    entries = [
        (group, name, spec, value)
        for group, settings in groups.items()
        for name, spec, value in settings.entries()
        if name not in without and name.partition(".")[0] not in without
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {group: Given() for group in groups}
            for number, (group, name, spec, _) in enumerate(entries):
                if (text := arguments.pop(f"setting{number}")) is not None:
                    given[group][name] = _parsed(spec, text)
            command(**arguments, **given)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        added = [_option(f"setting{number}", *entry[1:]) for number, entry in enumerate(entries)]
        vars(wrapper)["__signature__"] = inspect.Signature([*own, *added])
        wrapper.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return wrapper

    return decorate


def flag(name: str) -> str:
    """The option of a setting, such as `--sensor.min-range` for `sensor.min_range`."""
    return "--" + name.replace("_", "-")


def _option(key: str, name: str, spec: Field[Any], default: Any) -> inspect.Parameter:
    listed = get_origin(spec.type) is tuple
    kind: Any = get_args(spec.type)[0] if listed else spec.type
    shown = ",".join(map(str, default)) if listed else str(default)
    parts = [spec.metadata["about"], ", ".join(spec.metadata["choices"])]
    if shown:
        parts.append(f"[default: {shown.lower() if kind is bool else shown}]")
    about = " ".join(part for part in parts if part)
    metavar = {str: "TEXT", bool: "true|false"}.get(kind, "N") + (",..." if listed else "")
    option = typer.Option(flag(name), help=about, metavar=metavar)
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]
    )


def _parsed(spec: Field[Any], text: str) -> Any:
    if get_origin(spec.type) is tuple:
        return [item.strip() for item in text.strip("[]").split(",") if item.strip()]
    return {"true": True, "false": False}.get(text.lower(), text) if spec.type is bool else text
