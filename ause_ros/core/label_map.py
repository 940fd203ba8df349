"""Labels that have ids of their own, and may be coarser than the model's classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError


@dataclass(frozen=True, eq=False)
class LabelMap:
    """How a set of L label classes meets a model's C classes. Index 0 is "ignored" in every array.

    Classes that a label does not tell apart are scored as one: `merged` has these M classes.
    """

    classes: ClassSet  # the model's
    labels: ClassSet
    allowed: np.ndarray  # (L + 1, C + 1) bool: the model's classes that each label stands for
    merged: ClassSet  # with the model's ids; it equals `classes` where no label is coarser
    merged_of_label: np.ndarray  # (L + 1,) uint8
    merged_of_class: np.ndarray  # (C + 1,) uint8

    @classmethod
    def of(cls, classes: ClassSet, labels: ClassSet | str = "") -> "LabelMap":
        """`labels` is a class set, its name or its file. Empty: the labels have the model's ids."""
        if isinstance(labels, str):
            labels = ClassSet.load(labels) if labels else classes
        allowed = _allowed(classes, labels)
        groups = _groups(allowed)
        merged_of_class = np.zeros(len(classes) + 1, np.uint8)
        for index, group in enumerate(groups, 1):
            merged_of_class[group] = index
        names = [_name(group, classes, labels, allowed) for group in groups]
        merged = _merged(classes, groups, names)
        return cls(classes, labels, allowed, merged, merged_of_class[allowed.argmax(axis=1)], merged_of_class)

    def indices(self, ids: np.ndarray) -> np.ndarray:
        """Label ids as uint8 indices from 0 to L. Unknown ids and training indices are errors."""
        indices = self.labels.indices(ids)
        self.labels.refuse_training_indices(ids, max(len(self.labels), len(self.classes)))
        return indices

    def truth(self, ids: np.ndarray) -> np.ndarray:
        """Label ids as uint8 indices into `merged`."""
        return self.merged_of_label.take(self.indices(ids))


def _allowed(classes: ClassSet, labels: ClassSet) -> np.ndarray:
    allowed = np.zeros((len(labels) + 1, len(classes) + 1), bool)
    covered = [(name,) if labels == classes else labels.covers.get(name, (name,)) for name in labels.names]
    if lacking := [name for names in covered for name in names if name not in classes.names]:
        raise InputError(
            f"label_classes has {', '.join(dict.fromkeys(lacking))}, which the predictions' class set "
            "lacks: list its classes under `covers`, or ignore those ids"
        )
    for label, names in enumerate(covered, 1):
        allowed[label, [classes.index(name) for name in names]] = True
    return allowed


def _groups(allowed: np.ndarray) -> list[list[int]]:
    """The classes that share a label, directly or through other classes."""
    leader = np.arange(allowed.shape[1])
    for row in allowed[1:]:
        leader[np.isin(leader, leader[row])] = leader[row].min()
    return [np.flatnonzero(leader == first).tolist() for first in np.unique(leader[1:])]


def _name(group: list[int], classes: ClassSet, labels: ClassSet, allowed: np.ndarray) -> str:
    """A merged class is named after the label that covers all of it, or else after all its labels."""
    if len(group) == 1:
        return classes.names[group[0] - 1]
    within = dict(zip(labels.names, allowed[1:, group], strict=True))
    others = {name for index, name in enumerate(classes.names, 1) if index not in group}
    whole = [name for name, row in within.items() if row.all() and name not in others]
    parts = [name for name, row in within.items() if row.any()]
    return whole[0] if whole else "+".join(parts if len(parts) > 1 else [classes.names[i - 1] for i in group])


def _merged(classes: ClassSet, groups: list[list[int]], names: Sequence[str]) -> ClassSet:
    if len(groups) == len(classes):
        return classes
    ids = tuple(tuple(id_ for index in group for id_ in classes.ids[index - 1]) for group in groups)
    colours = tuple(classes.colours[group[0] - 1] for group in groups)
    covers = {
        name: tuple(classes.names[index - 1] for index in group)
        for name, group in zip(names, groups, strict=True)
        if len(group) > 1
    }
    return ClassSet(tuple(names), ids, colours, classes.ignored, covers)
