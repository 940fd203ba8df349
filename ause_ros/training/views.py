"""Training scans as labelled range views. Labels come from points, from boxes, or from a teacher model."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.digest import digest_of_points
from ause_ros.core.errors import InputError
from ause_ros.core.pairing import points_digest
from ause_ros.core.scan import Fault, Scan
from ause_ros.evaluation.ledger import Ledger, scan_key
from ause_ros.evaluation.matching import truth_by_point
from ause_ros.evaluation.settings import Pairing
from ause_ros.segmentation.checks import check_frame
from ause_ros.segmentation.inputs import Job, jobs
from ause_ros.segmentation.intensity import SensorReader
from ause_ros.segmentation.projection import Projection, RangeView
from ause_ros.segmentation.segmenter import Segmenter
from ause_ros.training.labels import LabelTable
from ause_ros.training.process_group import ProcessGroup
from ause_ros.training.sources import TrainingData, TrainingSource
from ause_ros.training.store import LabelledView

TEACHER_SHARE = 0.6  # of each class's points in a scan, the surest are taken as labels
TEACHER_CONFIDENCE = 0.5, 0.9  # never below the first, and always above the second

log = logging.getLogger(__name__)


class LabelledViews:
    """One process's share of the training scans. A scan that is also validated on is left out."""

    def __init__(
        self,
        data: TrainingData,
        classes: ClassSet,
        projection: Projection,
        any_sensor: bool,
        teacher: Segmenter | None,
        group: ProcessGroup,
    ) -> None:
        """`projection` is the model's own. The `teacher` labels what has no labels."""
        self._data, self._projection, self._any_sensor = data, projection, any_sensor
        self._teacher, self._group, self._classes = teacher, group, classes
        sets = [source.label_map.allowed[:, 1:] for source in data.training]
        self.table = LabelTable(len(classes), sets + [s.boxes.members for s in data.training if s.boxes])
        self.digest = hashlib.sha256()  # of the scans and labels that were yielded

    def __iter__(self) -> Iterator[LabelledView]:
        validated = (scan for part in self._data.validation for scan in part if isinstance(scan, Scan))
        held_out, overlap = {points_digest(scan.points) for scan in validated}, 0
        for number, (scan, points, _) in islice(self._jobs(), self._group.rank, None, self._group.size):
            if isinstance(scan, Fault):
                log.warning("skipped scan %s: %s", scan.name, scan.reason)
            elif held_out and points_digest(scan.points) in held_out:
                overlap += 1
            elif points is not None and (labelled := self._labelled(number, scan, points)):
                self.digest.update(str(digest_of_points(*points.T[:3], values=labelled.labels)).encode())
                yield labelled
        if overlap:
            log.warning("%d scans are also validation scans, so they are not trained on", overlap)

    def _jobs(self) -> Iterator[tuple[int, Job]]:
        """With the number of its source, each fault and each scan that can get labels. A scan comes once."""
        ledger = Ledger()
        for number, source in enumerate(self._data.training):
            for part in source.playlist:
                for job in jobs(part, SensorReader(source.sensor, by_rank=self._any_sensor)):
                    scan = job[0]
                    if isinstance(scan, Fault) or (
                        self._can_label(source, scan) and ledger.arrive(scan_key(scan.points))
                    ):
                        yield number, job

    def _can_label(self, source: TrainingSource, scan: Scan) -> bool:
        return any(origin is not None for origin in (scan.labels, source.boxes, self._teacher))

    def _labelled(self, number: int, scan: Scan, points: np.ndarray) -> LabelledView | None:
        source = self._data.training[number]
        try:
            view, labels = self._view(source, points), self._labels(source, scan, points)
        except InputError as error:
            raise InputError(f"scan {scan.name}: {error}") from None
        return LabelledView(view, labels, number) if view.paint(labels).any() else None

    def _view(self, source: TrainingSource, points: np.ndarray) -> RangeView:
        """A fixed projection's rows are the model's, whatever each source's field of view."""
        sensor = source.sensor if self._any_sensor else replace(source.sensor, preset="none", fov=(0, 0))
        project, points = (
            sensor.projection(self._projection, self._any_sensor),
            source.sensor.in_own_frame(points),
        )
        view = project(points)
        check_frame(points, view, view.sources()[1], project.min_range)
        return view

    def _labels(self, source: TrainingSource, scan: Scan, points: np.ndarray) -> np.ndarray:
        xyz = np.stack(scan.points.xyz())
        if scan.labels is not None:
            return self.table.numbers(source.label_map.allowed[:, 1:])[_own_labels(source, scan, xyz)]
        labels: np.ndarray = np.zeros(len(points), np.uint16)
        if self._teacher:
            labels = self._taught(self._teacher, source, scan)
        if source.boxes:
            in_box = source.boxes.labels(scan.name.rpartition("/")[2], xyz)
            labels = np.where(in_box, self.table.numbers(source.boxes.members)[in_box], labels)
        return labels

    def _taught(self, teacher: Segmenter, source: TrainingSource, scan: Scan) -> np.ndarray:
        """The teacher's surest predictions, class by class, so that hard classes keep their share."""
        if teacher.settings.sensor != source.sensor:
            teacher = self._teacher = Segmenter(
                teacher.model, replace(teacher.settings, sensor=source.sensor)
            )
        result = teacher(teacher.reader()(scan.points, scan.transforms))
        labels = teacher.classes.indices(result.label).astype(np.uint16)
        for label in np.unique(labels):
            own = np.flatnonzero(labels == label)
            least = np.clip(np.quantile(result.confidence[own], 1 - TEACHER_SHARE), *TEACHER_CONFIDENCE)
            labels[own[result.confidence[own] < least]] = 0
        return labels


def _own_labels(source: TrainingSource, scan: Scan, xyz: np.ndarray) -> np.ndarray:
    assert scan.labels is not None
    try:
        indices = source.label_map.indices(scan.labels.field("label"))
    except InputError as error:
        raise InputError(f"{error} (settings: classes, label_classes)") from None
    return truth_by_point(scan.points, xyz, scan.labels, indices, Pairing(), scan.transforms)
