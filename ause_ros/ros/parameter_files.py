"""Checks of a node's parameter files. ROS silently ignores a section that names no running node."""

import difflib
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path

import yaml

from ause_ros.core.settings import flattened

ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")  # not our settings


def named_files(arguments: list[str]) -> list[Path]:
    """The parameter files on a node's command line."""
    return [Path(value) for flag, value in pairwise(arguments) if flag == "--params-file"]


def sections(file: Path) -> dict[str, set[str]]:
    """The names of the settings under each node name, such as `/**/monitor`. ROS has accepted the file."""
    found: dict[str, set[str]] = {}
    tree = yaml.load(file.read_bytes(), yaml.BaseLoader)  # launch_ros tags its lists as !!python/tuple
    for key in flattened(tree or {}):
        node, _, name = key.partition(".ros__parameters.")
        if name and not name.startswith(ROS_OWN):
            found.setdefault(node.replace(".", "/"), set()).add(name)
    return found


def for_every_node(file: Path) -> set[str]:
    """The settings that stand under a wildcard, which ROS gives to both of our nodes."""
    return {name for node, names in sections(file).items() if _is_wildcard(node) for name in names}


def stray_sections(file: Path, known: Collection[str], received: Collection[str]) -> Iterator[str]:
    """The sections that hold only `known` settings, if the node `received` none of those sections."""
    ours = {
        node: names for node, names in sections(file).items() if not _is_wildcard(node) and names <= {*known}
    }
    if not any(names <= {*received} for names in ours.values()):
        yield from ours


def resembles(section: str, kind: str) -> bool:
    """Whether a section's name, such as `/front_segmenter` or `/segmentor`, means a node of this `kind`."""
    name = section.rpartition("/")[2].lower()
    return kind in name or bool(difflib.get_close_matches(name, [kind], cutoff=0.8))


def _is_wildcard(node: str) -> bool:
    return node.rpartition("/")[2] in ("*", "**")
