"""Training labels. Each stands for one of the model's classes, or for several of them."""

from collections.abc import Iterable

import numpy as np


class LabelTable:
    """One numbering for the labels of all sources: 0 is none, 1 to C are the classes, and sets follow."""

    def __init__(self, classes: int, sets: Iterable[np.ndarray]) -> None:
        """`sets` are (labels, C) bool: the classes that each label of a source stands for."""
        rows = [np.zeros(classes, bool), *np.eye(classes, dtype=bool), *(row for s in sets for row in s)]
        self._numbers = {key: n for n, key in enumerate(dict.fromkeys(row.tobytes() for row in rows))}
        self.members = np.array([np.frombuffer(key, bool) for key in self._numbers])  # (labels, C)

    def __len__(self) -> int:
        return len(self.members)

    def numbers(self, members: np.ndarray) -> np.ndarray:
        """For each row of one of the `sets`, its number in this table."""
        return np.array([self._numbers[row.tobytes()] for row in members], np.uint16)

    def within(self, classes: Iterable[int]) -> np.ndarray:
        """(labels,) bool: those that stand only for these classes, which count from 1."""
        others = ~np.isin(np.arange(1, self.members.shape[1] + 1), list(classes))
        return np.asarray(self.members.any(axis=1) & ~self.members[:, others].any(axis=1))

    def by_class(self, points: np.ndarray) -> np.ndarray:
        """Points by label as points by class. A coarse label's are shared out evenly."""
        shares: np.ndarray = (points / np.maximum(self.members.sum(axis=1), 1)) @ self.members
        return shares
