"""Reading what users type, and writing what they keep."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from ause_ros.core.errors import InputError


class _Loader(yaml.SafeLoader):
    """Refuses a key that stands twice, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} stands twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _whole_number(loader: _Loader, node: Any) -> int:
    """People write sequence 010 for ten, which YAML would read as octal."""
    return int(node.value) if node.value.isdecimal() else loader.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"0\d+$"), "0")


def read_yaml(path: Path) -> dict[Any, Any]:
    """The mapping that a YAML file holds."""
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `name: value` lines")
    return content


def bundled_or_file(name: str | Path, folder: Path, kind: str) -> Path:
    """The YAML file in `folder` that `name` stands for, or else `name` as a path."""
    bundled = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    path = bundled.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise InputError(f"no {kind} {str(name)!r}: give a YAML file, or one of {', '.join(bundled)}")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to. It becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
