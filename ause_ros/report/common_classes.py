"""Two reports whose class sets differ, in the finest classes that both can tell apart."""

import numpy as np
from msgspec.structs import replace

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.metrics.ause import status_of
from ause_ros.metrics.figures import Figures, Summary
from ause_ros.metrics.summary import means
from ause_ros.report.document import Report

Group = tuple[list[str], list[str]]  # classes of the first report and of the second that are one class


def in_common_classes(first: Report, second: Report, coarse: ClassSet | None) -> tuple[Summary, Summary]:
    """Classes that either report has merged, or that `coarse` covers with one class, become one.

    Its IoU, precision and recall follow from the confusion matrix. Its AUSE would need the points again.
    """
    groups = _groups(first, second, coarse)
    if all(ours == theirs or not ours or not theirs for ours, theirs in groups.values()):
        return first, second
    return _merged(first, groups, 0), _merged(second, groups, 1)


def _groups(first: Report, second: Report, coarse: ClassSet | None) -> dict[str, Group]:
    """Classes belong together if they stand for a finer class in common, directly or through others."""
    given = coarse.covers if coarse else {}
    found: list[tuple[set[str], Group]] = []
    for side, report in enumerate((first, second)):
        for name in report.classes:
            finer = {
                part for each in report.covers.get(name, [name]) for part in (each, *given.get(each, ()))
            }
            group: Group = [], []
            for touched in [entry for entry in found if entry[0] & finer]:
                found.remove(touched)
                finer |= touched[0]
                group = group[0] + touched[1][0], group[1] + touched[1][1]
            group[side].append(name)
            found.append((finer, group))
    return {_name(group): group for _, group in found}


def _name(group: Group) -> str:
    """After the side that has fewer classes in it."""
    fewer, more = sorted(group, key=len)
    return "+".join(fewer or more)


def _merged(report: Report, groups: dict[str, Group], side: int) -> Summary:
    names = list(report.classes)
    if [len(row) for row in report.confusion] != [len(names) + 1] * len(names):
        raise InputError("the confusion matrix of a report is damaged")
    own = {name: group for name, group in groups.items() if group[side]}
    member = np.array([[name in group[side] for name in names] for group in own.values()], np.int64)
    rows = member @ np.array(report.confusion)
    confusion = np.column_stack([rows[:, 0], rows[:, 1:] @ member.T])
    classes = {}
    for at, (name, group) in enumerate(own.items()):
        untouched = group[side] == [name] and group[1 - side] in ([name], [])
        classes[name] = report.classes[name] if untouched else _from_confusion(confusion, at, report)
    accuracy = int(np.trace(confusion[:, 1:])) / max(int(confusion.sum()), 1)
    overall = replace(report.overall.with_means(means(classes, report.measures)), accuracy=accuracy)
    return Summary(classes=classes, overall=overall, confusion=confusion.tolist())


def _from_confusion(confusion: np.ndarray, at: int, report: Report) -> Figures:
    right, labelled, predicted = map(
        int, (confusion[at, at + 1], confusion[at].sum(), confusion[:, at + 1].sum())
    )
    support, undefined = labelled + predicted - right, dict.fromkeys(report.measures)
    return Figures(
        status=status_of(support, right, report.settings.get("min_points", 1)),
        support=support,
        labelled=labelled,
        iou=right / support if support else None,
        precision=right / predicted if predicted else None,
        recall=right / labelled if labelled else None,
        ause=undefined,
        skill=undefined,
    )
