"""From the results of pixels to the results of points."""

import numpy as np

from ause_ros.core.jit import compiled
from ause_ros.segmentation.backends.threads import in_parallel
from ause_ros.segmentation.projection import NOWHERE, RangeView


def unproject(
    summary: np.ndarray, pixels: np.ndarray, view: RangeView, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Labels as (N,) and the other QUANTITIES as (4, N), from the (5, P) `summary` of `pixels`."""
    column = np.full(view.owner.size + 1, NOWHERE, np.int32)  # the last entry is the one for NOWHERE
    column[pixels] = np.arange(len(pixels), dtype=np.int32)
    (label, values), contiguous = _empty_results(len(view.pixel)), np.ascontiguousarray(summary)

    def fill(part: slice) -> None:
        source, seen = view.sources(part)
        _fill(label, values, part.start, contiguous, column.take(source), seen, ids)

    in_parallel(fill, len(label))
    return label, values


def unproject_chosen(
    summary: np.ndarray, columns: np.ndarray, seen: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same for some points, given each one's column of `summary` and whether the network saw it."""
    label, values = _empty_results(len(columns))
    _fill(label, values, 0, np.ascontiguousarray(summary), columns, np.ascontiguousarray(seen), ids)
    return label, values


def _empty_results(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(count, np.uint16), np.empty((4, count), np.float32)


@compiled
def _fill(
    label: np.ndarray,
    values: np.ndarray,
    first: int,
    summary: np.ndarray,
    columns: np.ndarray,
    seen: np.ndarray,
    id_of_index: np.ndarray,
) -> None:
    for i in range(len(columns)):
        column = columns[i]
        label[first + i] = id_of_index[0 if column == NOWHERE else np.int32(summary[0, column]) + 1]
        values[0, first + i] = summary[1, column] if seen[i] else 0
        for measure in range(1, 4):
            values[measure, first + i] = summary[measure + 1, column] if seen[i] else 1
