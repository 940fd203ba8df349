"""Reading the files that users type, and writing the files that they keep."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from ause_ros.core.errors import InputError

MAX_YAML_BYTES = 8 * 2**20
MAX_YAML_VALUES = 10**6  # with every alias expanded


class _Loader(yaml.SafeLoader):
    """Refuses a duplicate key, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} appears twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases can make a few lines expand without end, so the values are counted first."""
        waiting, count = [node], 0
        while waiting:
            if isinstance(children := waiting.pop().value, list):
                waiting += [part for c in children for part in (c if isinstance(c, tuple) else [c])]
                count += len(children)
            if count > MAX_YAML_VALUES:
                raise yaml.YAMLError(f"it expands to more than {MAX_YAML_VALUES:,} values")
        return super().construct_document(node)


def _whole_number(loader: _Loader, node: Any) -> int:
    """People write sequence 010 for ten, which YAML would read as octal."""
    return int(node.value) if node.value.isdecimal() else loader.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"0\d+$"), "0")


def read_yaml(path: Path) -> dict[Any, Any]:
    """The mapping that a YAML file holds."""
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise ValueError(f"it is over the limit of {MAX_YAML_BYTES >> 20} MB")
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except yaml.reader.ReaderError as error:
        raise InputError(f"cannot read {path}: it is not UTF-8 text (byte {error.position})") from error
    except RecursionError:
        raise InputError(f"cannot read {path}: it is nested too deeply") from None
    # PyYAML lets the errors of a bad date or a bad tagged value through as they are.
    except (OSError, yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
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


def listed(folder: Path, *suffixes: str) -> list[Path]:
    """The folder's files with these suffixes, in natural order (9 before 10), without hidden ones."""
    files = [f for f in folder.glob("*") if f.suffix.lower() in suffixes and not f.name.startswith(".")]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden draft to write to, which replaces `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # a full disk names no file
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Delete the drafts of `replacing` that a killed process left in `folder`."""
    for file in folder.glob(".*"):
        if re.fullmatch(r"\.\d+\..+", file.name):
            file.unlink(missing_ok=True)
