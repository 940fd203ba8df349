"""Class sets: a data set's own label ids on one side, dense indices on the other."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.files import bundled_or_file, read_yaml
from ause_ros.core.jit import compiled
from ause_ros.core.learning_map import as_class_set, unquoted
from ause_ros.core.model_file import SUFFIX, read_description

BUNDLED = Path(__file__).with_name("class_sets")
IGNORED = 0
_UNKNOWN = 255
_MAX_ID = 0xFFFF  # the bits above hold an instance id


@dataclass(frozen=True)
class ClassSet:
    """C classes, each with one or more label ids, and the ids that are ignored.

    Topics and files hold ids. Arrays inside the package hold indices: 0 for every ignored id, and
    1 to C for the classes in order.
    """

    names: tuple[str, ...]
    ids: tuple[tuple[int, ...], ...]  # the first of each is the one that predictions use
    colours: tuple[tuple[int, ...], ...]  # RGB
    ignored: tuple[int, ...]
    # For coarse classes: the finer classes, of another set, that each one stands for.
    covers: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)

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
        """From the content of a class file, in our form or with a `learning_map`."""
        if "learning_map" in content:
            content = as_class_set(content)
        classes = content.get("classes")
        if set(content) - {"classes", "ignored"} or not isinstance(classes, dict):
            raise InputError(
                f"found {list(content)}, but expected `classes` and `ignored`, or a `learning_map`"
            )
        if not 2 <= len(classes) < _UNKNOWN:
            raise InputError(f"found {len(classes)} classes, but expected 2 to {_UNKNOWN - 1}")
        ids, colours, covers = [], [], {}
        for name, entry in classes.items():
            if not isinstance(name, str) or name == "all":
                raise InputError(f"{name!r} cannot name a class: use quoted text other than 'all'")
            if isinstance(entry, dict):
                entry = {"colour" if key == "color" else key: value for key, value in entry.items()}
            if not isinstance(entry, dict) or set(entry) - {"covers"} != {"ids", "colour"}:
                raise InputError(f"{name} needs `ids` and `colour`, and may have `covers`")
            if "covers" in entry:
                covers[name] = _names(entry["covers"], f"`covers` of {name}")
            ids.append(_whole_numbers(entry["ids"], f"the ids of {name}", _MAX_ID))
            colours.append(_whole_numbers(entry["colour"], f"the colour of {name}", 255))
            if not ids[-1] or len(colours[-1]) != 3:
                raise InputError(f"{name} needs at least one id, and a colour as [red, green, blue]")
        ignored = _whole_numbers(content.get("ignored", []), "ignored", _MAX_ID)
        if twice := [id_ for id_, count in Counter(sum(ids, ignored)).items() if count > 1]:
            raise InputError(f"id {twice[0]} appears twice")
        ignored = ignored or (_MAX_ID if 0 in sum(ids, ()) else 0,)  # "no prediction" needs an id
        return cls(tuple(classes), tuple(ids), tuple(colours), ignored, covers)

    def to_dict(self) -> dict[str, Any]:
        entries = zip(self.names, self.ids, self.colours, strict=True)
        classes: dict[str, Any] = {n: {"ids": list(ids), "colour": list(rgb)} for n, ids, rgb in entries}
        for name, finer in self.covers.items():
            classes[name]["covers"] = list(finer)
        return {"ignored": list(self.ignored), "classes": classes}

    def __len__(self) -> int:
        return len(self.names)

    def index(self, name: str) -> int:
        """From 1 to C."""
        if name not in self.names:
            raise InputError(f"no class {name!r}: the classes are {', '.join(self.names)}")
        return self.names.index(name) + 1

    def indices(self, labels: np.ndarray) -> np.ndarray:
        """Label ids as uint8 indices. An id that the set does not know is an error."""
        if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == np.rint(labels))).all():
            raise InputError("the labels are not whole numbers: is this the right field?")
        ids = (labels.astype(np.int64) if labels.dtype.kind == "f" else labels).astype(np.uint32)
        indices = _look_up(self._index_of_id, ids)
        if indices.max(initial=0) == _UNKNOWN:
            unknown = np.unique(ids[indices == _UNKNOWN] & _MAX_ID)
            small = (ids & _MAX_ID).max() <= len(self)
            cause = "they look like training indices, not raw ids" if small else "is it the right set?"
            listed = ", ".join(map(str, unknown[:8]))
            raise InputError(f"ids {listed} are not in the class set: {cause}")
        return indices

    def refuse_training_indices(self, labels: np.ndarray, highest: int = 0) -> None:
        """Raise if a scan's labels are indices up to `highest` (or C), although all are valid ids.

        Such labels avoid every id above `highest`. Genuine labels may do so too, so the scan must
        also lack most classes, have many different ids, and be implausible when these are read as ids.
        """
        highest = highest or len(self)
        ids = labels.astype(np.uint16)  # drops the instance
        if ids.max(initial=0) > highest or 2 * sum(min(own) > highest for own in self.ids) < len(self):
            return
        share = np.bincount(ids, minlength=highest + 1) / max(len(ids), 1)
        unusual = [id_ for id_ in self.ignored if id_ <= highest and id_ not in (0, self.no_prediction)]
        distinct = np.count_nonzero(share)
        if (distinct >= 5 and share[unusual].sum() >= 0.05) or (distinct >= 8 and share[0] < 0.5):
            raise InputError(
                f"the ids run only to {ids.max()}, so they look like training indices, not raw ids: "
                "give a class set that has these indices as its ids, such as nuscenes-indices"
            )

    @property
    def no_prediction(self) -> int:
        """The id of a point that has no prediction: 0 if that is ignored, or else the first ignored id."""
        return 0 if 0 in self.ignored else self.ignored[0]

    @cached_property
    def id_of_index(self) -> np.ndarray:
        """(C + 1,) uint16. Index 0 gives `no_prediction`."""
        return np.array([self.no_prediction, *(ids[0] for ids in self.ids)], np.uint16)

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
    values = [unquoted(value) for value in (values if isinstance(values, list) else [values])]
    if not all(type(value) in (int, float) and value in range(high + 1) for value in values):
        raise InputError(f"{what} must be whole numbers from 0 to {high}, not {values}")
    return tuple(map(int, values))


def _names(values: Any, what: str) -> tuple[str, ...]:
    values = values if isinstance(values, list) else [values]
    if not values or not all(isinstance(value, str) for value in values):
        raise InputError(f"{what} must be a list of class names, not {values}")
    return tuple(values)


@compiled
def _look_up(table: np.ndarray, ids: np.ndarray) -> np.ndarray:
    indices = np.empty(len(ids), np.uint8)
    for i in range(len(ids)):
        indices[i] = table[ids[i] & _MAX_ID]
    return indices
