"""Class sets: a data set's own label ids on one side, dense indices on the other."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.files import bundled_or_file, read_yaml
from ause_ros.core.jit import compiled
from ause_ros.core.model_file import SUFFIX, read_description

BUNDLED = Path(__file__).with_name("class_sets")
IGNORED = 0
_UNKNOWN = 255
_MAX_ID = 0xFFFF  # the bits above hold an instance id


@dataclass(frozen=True)
class ClassSet:
    """Index 0 stands for every ignored id, and indices 1 to C for the classes in order."""

    names: tuple[str, ...]
    ids: tuple[tuple[int, ...], ...]  # the first of each is the one that predictions use
    colours: tuple[tuple[int, ...], ...]  # RGB
    ignored: tuple[int, ...]

    @classmethod
    def load(cls, name: str | Path = "semantickitti") -> "ClassSet":
        """A bundled class set by its name, a YAML file, or the one in a model file."""
        path = bundled_or_file(name, BUNDLED, "class set")
        content = read_description(path)["classes"] if path.suffix == SUFFIX else read_yaml(path)
        try:
            return cls.from_dict(content)
        except InputError as error:
            raise InputError(f"class set {path}: {error}") from None

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "ClassSet":
        classes = content.get("classes")
        if set(content) - {"classes", "ignored"} or not isinstance(classes, dict):
            raise InputError(f"found {list(content)}, but expected `classes` and `ignored`")
        if not 2 <= len(classes) < _UNKNOWN:
            raise InputError(f"found {len(classes)} classes, but expected 2 to {_UNKNOWN - 1}")
        ids, colours = [], []
        for name, entry in classes.items():
            if not isinstance(name, str) or name == "all":
                raise InputError(f"{name!r} cannot name a class: use quoted text other than 'all'")
            if not isinstance(entry, dict) or set(entry) != {"ids", "colour"}:
                raise InputError(f"{name} needs `ids` and `colour`, and nothing else")
            ids.append(_whole_numbers(entry["ids"], f"the ids of {name}", _MAX_ID))
            colours.append(_whole_numbers(entry["colour"], f"the colour of {name}", 255))
            if not ids[-1] or len(colours[-1]) != 3:
                raise InputError(f"{name} needs at least one id, and a colour as [red, green, blue]")
        ignored = _whole_numbers(content.get("ignored", []), "ignored", _MAX_ID)
        if twice := [id_ for id_, count in Counter(sum(ids, ignored)).items() if count > 1]:
            raise InputError(f"id {twice[0]} stands twice")
        return cls(tuple(classes), tuple(ids), tuple(colours), ignored)

    def to_dict(self) -> dict[str, Any]:
        entries = zip(self.names, self.ids, self.colours, strict=True)
        classes = {name: {"ids": list(ids), "colour": list(rgb)} for name, ids, rgb in entries}
        return {"ignored": list(self.ignored), "classes": classes}

    def __len__(self) -> int:
        return len(self.names)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"no class {name!r}: the classes are {', '.join(self.names)}")
        return self.names.index(name) + 1

    def for_labels(self, name: str) -> "ClassSet":
        """These classes with the ids of another class set, matched by name. Empty: these ids."""
        labels = ClassSet.load(name) if name else self
        if strangers := [class_ for class_ in labels.names if class_ not in self.names]:
            raise InputError(
                f"label_classes has {', '.join(strangers)}, which the predictions' class set lacks: "
                "map those ids to its classes, or ignore them"
            )
        ids = dict(zip(labels.names, labels.ids, strict=True))
        return replace(self, ids=tuple(ids.get(n, ()) for n in self.names), ignored=labels.ignored)

    def indices(self, labels: np.ndarray) -> np.ndarray:
        """Label ids as uint8 indices. An id that the set does not know is an error."""
        if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == np.rint(labels))).all():
            raise InputError("the labels are not whole numbers: is this the right field?")
        ids = labels.astype(np.uint32)
        indices = _look_up(self._index_of_id, ids)
        if indices.max(initial=0) == _UNKNOWN:
            unknown = np.unique(ids[indices == _UNKNOWN] & _MAX_ID)
            small = (ids & _MAX_ID).max() <= len(self)
            cause = "they look like training indices, not raw ids" if small else "is it the right one?"
            listed = ", ".join(map(str, unknown[:8]))
            raise InputError(f"ids {listed} are not in the class set: {cause}")
        return indices

    @cached_property
    def id_of_index(self) -> np.ndarray:
        """(C + 1,) uint16."""
        return np.array([0, *(ids[0] for ids in self.ids)], np.uint16)

    @cached_property
    def palette(self) -> np.ndarray:
        """(C + 1, 3) uint8 RGB by index."""
        return np.array([(0, 0, 0), *self.colours], np.uint8)

    @cached_property
    def _index_of_id(self) -> np.ndarray:
        table = np.full(_MAX_ID + 1, _UNKNOWN, np.uint8)
        for index, ids in enumerate((self.ignored, *self.ids)):
            table[list(ids)] = index
        return table


def _whole_numbers(values: Any, what: str, high: int) -> tuple[int, ...]:
    values = values if isinstance(values, list) else [values]
    if not all(type(value) in (int, float) and value in range(high + 1) for value in values):
        raise InputError(f"{what} must be whole numbers from 0 to {high}, not {values}")
    return tuple(map(int, values))


@compiled
def _look_up(table: np.ndarray, ids: np.ndarray) -> np.ndarray:
    indices = np.empty(len(ids), np.uint8)
    for i in range(len(ids)):
        indices[i] = table[ids[i] & _MAX_ID]
    return indices
