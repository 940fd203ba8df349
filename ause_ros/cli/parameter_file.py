"""The nodes' parameter file, as the commands read it."""

import difflib
from pathlib import Path
from typing import Any

from ause_ros.core.errors import InputError
from ause_ros.core.files import read_yaml
from ause_ros.core.settings import Settings, flattened
from ause_ros.ros.parameter_files import ROS_OWN, resembles
from ause_ros.ros.settings import NODE_SETTINGS

Parameters = dict[str, Any]


def parameters_for(defaults: Settings, file: Path) -> Parameters:
    """The values in `file` for the settings of `defaults`. The sections of both nodes are checked."""
    found: dict[str, Parameters] = {kind: {} for kind in NODE_SETTINGS}
    named: dict[str, tuple[str, Parameters]] = {}  # by kind, the last section with a name of its own
    content = read_yaml(file)
    try:
        for section, parameters in _sections(content).items():
            if section.rpartition("/")[2] in ("*", "**"):
                _add_for_every_node(found, parameters)
            elif kind := _kind_of(section, parameters):
                _refuse_second_node(named.get(kind), section, parameters)
                named[kind] = section, parameters
                found[kind].update(parameters)
        for kind, settings in NODE_SETTINGS.items():
            settings.updated(found[kind])
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    kind = next(kind for kind, settings in NODE_SETTINGS.items() if isinstance(settings, type(defaults)))
    return {name: value for name, value in found[kind].items() if name in defaults.values()}


def _sections(content: dict[Any, Any]) -> dict[str, Parameters]:
    sections: dict[str, Parameters] = {}
    for key, value in flattened(content).items():
        node, marked, name = key.partition(".ros__parameters.")
        if key.endswith(".ros__parameters") and value is None:  # an empty section
            continue
        if not marked:
            raise InputError(f"{key} must stand under a node's name and `ros__parameters`")
        if not name.startswith(ROS_OWN):
            sections.setdefault(node.replace(".", "/"), {})[name] = value
    return sections


def _add_for_every_node(found: dict[str, Parameters], parameters: Parameters) -> None:
    """Other nodes may read a wildcard section too, so only what looks like a slip of ours is refused."""
    known = {kind: settings.values() for kind, settings in NODE_SETTINGS.items()}
    everything = [name for names in known.values() for name in names]
    for name, value in parameters.items():
        if name not in everything and (near := difflib.get_close_matches(name, everything, 1, cutoff=0.8)):
            raise InputError(f"unknown setting {name!r}: did you mean {near[0]}?")
        for kind in known:
            if name in known[kind]:
                found[kind][name] = value


def _kind_of(section: str, parameters: Parameters) -> str | None:
    """Which of our nodes a section is for. None: it is for another node."""
    for kind, settings in NODE_SETTINGS.items():
        ours = parameters.keys() & settings.values().keys()
        if section.rpartition("/")[2] == kind or (resembles(section, kind) and ours):
            return kind
    for kind, settings in NODE_SETTINGS.items():
        if parameters.keys() <= settings.values().keys():
            raise InputError(f"{section} holds only settings of the {kind}: name it /**/{kind}, or remove it")
    return None


def _refuse_second_node(earlier: tuple[str, Parameters] | None, section: str, parameters: Parameters) -> None:
    """A section such as `/**/monitor` may stand beside one for a single node, but two nodes may not."""
    if earlier and earlier[1] != parameters and "*" not in earlier[0] + section:
        raise InputError(f"{earlier[0]} and {section} are two nodes with other settings: keep one of them")
