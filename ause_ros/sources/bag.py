"""Bags of ROS 1 and ROS 2 as a source of scans."""

import logging
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.files import listed
from ause_ros.core.pairing import Partners, partners
from ause_ros.core.scan import Fault, Scan, Source
from ause_ros.core.stamps import named_stamp, stamp_name
from ause_ros.core.transforms import TransformTree
from ause_ros.sources.bag_messages import Bag, reopened
from ause_ros.sources.bag_timeline import Stamps, Timeline, digests, scan_names
from ause_ros.sources.bag_topics import Topics
from ause_ros.sources.label_files import label_folder, with_labels
from ause_ros.sources.messages import CLOUD
from ause_ros.sources.saved_predictions import SavedPredictions
from ause_ros.sources.settings import Purpose, SourceSettings
from ause_ros.sources.storage.parts import CONTAINERS, METADATA, PACKED, bag_parts, is_part

DESCRIPTION = f"a bag ({', '.join(CONTAINERS)}, or a folder of them)"
_LARGE = 2 * 10**9  # bytes, from which the first pass takes long enough to be announced
log = logging.getLogger(__name__)


def open_path(path: Path, settings: SourceSettings, purpose: Purpose) -> list[Source]:
    path = path.parent if path.name == METADATA else path
    found = is_part(path) or (path / METADATA).exists() or any(map(is_part, path.glob("[!.]*")))
    return [BagSource(path, settings, purpose)] if found else []


class _Index(NamedTuple):
    names: list[str]
    partners: Partners
    transforms: TransformTree
    standing: set[int]  # stamps that several different scans have


class BagSource(Source):
    """One scan for each message of a topic, repeated messages included."""

    def __init__(self, path: Path, settings: SourceSettings, purpose: Purpose) -> None:
        self.name, self._purpose = path.name, purpose
        self._files, missing = bag_parts(path)
        self._opened: Bag | None = Bag(self._files)
        self.warnings = [*self._bag.warnings, *missing]
        if not self._bag.topics(CLOUD):
            raise InputError("; ".join([f"{path} holds no PointCloud2 messages", *self.warnings]))
        topics = Topics(self._bag, self.name, settings, purpose)
        self.topics = topics.chosen()
        self.other_topics = [topic for topic in topics.all if topic not in self.topics.values()]
        self._topic = self.topics.get("points") or self.topics["predictions"]
        self._label_topic, self._length = self.topics.get("labels"), self._bag.count(self._topic)
        folder = label_folder(settings, self.name, purpose)
        self.label_files = listed(folder, ".label") if folder else []
        self.counted_elsewhere: set[Path] = set()
        self.labelled = bool(self._label_topic or self.label_files)
        if purpose.labelled and not self.labelled:
            self.warnings += topics.unreadable  # the labels may be there
        self._saved = SavedPredictions.given(settings, self.name, purpose)
        self.recorded = bool(self._saved) or "predictions" in self.topics
        self.segmenter = self._saved.segmenter if self._saved else {}

    def __len__(self) -> int:
        return self._length

    def __getstate__(self) -> dict[str, Any]:
        """The index goes along, so that no worker has to pass over the whole bag again."""
        return {**vars(self), "_index": self._index, "_opened": None}

    def read(self, start: int = 0, stop: int | None = None) -> Iterator[Scan | Fault]:
        for number in range(len(self))[start:stop]:
            name = self._index.names[number]
            try:
                yield self._scan(number, name)
            except (InputError, OSError) as error:
                yield Fault(name, str(error))

    def surplus_labels(self) -> dict[str, int]:
        surplus = self._index.partners.surplus
        if self.label_files:
            left = set(self.label_files) - self.paired_files() - self.counted_elsewhere
            surplus = {"unpaired_labels": len(left)}
        return {kind: count for kind, count in surplus.items() if count}

    def inputs(self) -> set[str]:
        return {str(file.resolve()).removesuffix(PACKED) for file in self._files}

    def paired_files(self) -> set[Path]:
        """The label files that belong to one of its scans."""
        return {self.label_files[at] for at in self._index.partners.label_of if at >= 0}

    @property
    def _bag(self) -> Bag:
        self._opened = self._opened or reopened(self._files)
        return self._opened

    def _scan(self, number: int, name: str) -> Scan:
        points, index = self._bag.cloud(self._topic, number), self._index
        labels = self._labels(points, number)
        if self._saved and (labels is not None or not self._purpose.labelled):
            points = self._saved.on(points, name, str(points.stamp))
        pose = None if points.stamp in index.standing else index.transforms.pose(points.frame, points.stamp)
        return Scan(name, points, labels, pose, index.transforms)

    def _labels(self, points: Cloud, number: int) -> Cloud | None:
        if self._label_topic == self._topic:
            return points
        if (partner := int(self._index.partners.label_of[number])) < 0:
            return None
        if not self._label_topic:
            return with_labels(points, self.label_files[partner], self._purpose.truth_field)
        try:
            return self._bag.cloud(self._label_topic, partner)
        except InputError as error:
            raise InputError(f"its labels, message {partner} of {self._label_topic}: {error}") from error

    @cached_property
    def _index(self) -> _Index:
        if (size := sum(file.stat().st_size for file in self._files)) > _LARGE:
            log.info(f"reading the stamps and poses of {self.name} ({size / 1e9:.0f} GB)")
        timeline = Timeline.of(self._bag, list(self.topics.values()))
        stamps, digest = timeline.stamps[self._topic], digests(self._bag, self._topic)
        names = scan_names(stamps, self._topic, digest)
        if self._label_topic and self._label_topic != self._topic:
            paired = self._pair_topic(timeline, self._label_topic, digest)
        else:
            paired = self._pair_files(stamps, names)
        standing = {
            s for s, name in zip(stamps, names, strict=True) if s is not None and name != stamp_name(s)
        }
        return _Index(names, paired, timeline.transforms, standing)

    def _pair_topic(self, timeline: Timeline, topic: str, scan_digest: Callable[[int], int]) -> Partners:
        stamps = timeline.stamps[topic]
        if lost := [number for number, stamp in enumerate(stamps) if stamp is None]:
            reason = timeline.damage.get(topic, "they have no valid header")
            self.warnings.append(f"messages {lost[:20]} of {topic} are lost: {reason}")
        tolerance, label_digest = self._purpose.tolerance, digests(self._bag, topic)
        return partners(timeline.stamps[self._topic], stamps, tolerance, scan_digest, label_digest)

    def _pair_files(self, stamps: Stamps, names: list[str]) -> Partners:
        """A file with a scan's very name is that scan's. The other files pair by their stamps."""
        by_name = {file.stem: at for at, file in enumerate(self.label_files)}
        stamp_of = dict(zip(names, stamps, strict=True))
        scans = [name for name in stamp_of if name not in by_name]
        file_stamps = [None if name in stamp_of else named_stamp(name) for name in by_name]
        rest = partners([stamp_of[name] for name in scans], file_stamps, self._purpose.tolerance)
        by_name.update(zip(scans, rest.label_of.tolist(), strict=True))
        return Partners(np.array([by_name[name] for name in names]), {})


def share_label_files(sources: list[Source]) -> None:
    """Bags may share a folder of labels. A file that fits none of them is counted by the first."""
    bags = [source for source in sources if isinstance(source, BagSource) and source.label_files]
    taken = {file for bag in bags for file in bag.paired_files()}
    for bag in bags:
        bag.counted_elsewhere = set(taken)
        taken.update(bag.label_files)
