"""A bag as a source of scans: which topics to take, and each scan's labels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ause_ros.core.cloud import INTENSITY_FIELDS, XYZ, Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault, Scan
from ause_ros.core.stamps import named_stamp, stamp_name
from ause_ros.sources import semantickitti
from ause_ros.sources.bag_messages import Bag
from ause_ros.sources.settings import Purpose, SourceSettings

_NEVER = np.iinfo(np.int64).min // 2  # the stamp of a message that cannot be read


@dataclass(frozen=True)
class Topics:
    """A bag's clouds, by what their first message holds."""

    points: list[str]
    predictions: list[str]
    labels: list[str]

    @classmethod
    def of(cls, bag: Bag, purpose: Purpose) -> "Topics":
        topics = cls([], [], [])
        bare: list[str] = []  # without an intensity
        for topic in sorted(bag.counts):
            first = next((c for c in bag.clouds(topic) if isinstance(c, Cloud)), None)
            fields = set(first.fields if first else ())
            if purpose.uncertainty_field in fields:
                topics.predictions.append(topic)
            elif not (topic.endswith("/semantic") and fields == {*XYZ, "rgb", "label"}):  # our own
                topics.labels.extend([topic] * (purpose.truth_field in fields))
                (topics.points if fields & set(INTENSITY_FIELDS) else bare).append(topic)
        # A label cloud that kept its intensity is no second sensor.
        for candidates in (topics.points, bare):
            if chosen := [t for t in candidates if t not in topics.labels] or candidates:
                return cls(chosen, topics.predictions, topics.labels)
        return topics


class BagSource:
    def __init__(self, path: Path, settings: SourceSettings, purpose: Purpose) -> None:
        self.name, self._bag = path.resolve().name, Bag(path)
        self.warnings, self._tolerance = self._bag.warnings, round(purpose.tolerance * 1e9)
        self._settings = settings
        self._in_step = True  # while scan n has label message n, the labels' stamps need no index
        if not self._bag.counts:
            raise InputError("; ".join([f"{path} holds no PointCloud2 messages", *self.warnings]))
        topics = Topics.of(self._bag, purpose)
        in_bag = purpose.scoring and not settings.predictions and self._scores_recorded(topics)
        self.recorded = in_bag or (purpose.scoring and bool(settings.predictions))
        self._topic = self._choose(
            topics.predictions if in_bag else topics.points, "predictions" if in_bag else "points"
        )
        self._label_topic = ""
        if purpose.labelled and not settings.labels and (topics.labels or settings.labels_topic):
            own = [self._topic] if self._topic in topics.labels and settings.points_topic else []
            self._label_topic = self._choose(own or topics.labels, "labels")
        self.labelled = bool(self._label_topic or (settings.labels and self._label_files))

    def __len__(self) -> int:
        return self._bag.counts[self._topic]

    def read(self, start: int = 0, stop: int | None = None) -> Iterator[Scan | Fault]:
        labels = _Cursor(self._bag, self._label_topic)
        clouds = islice(self._bag.clouds(self._topic, start), len(range(len(self))[start:stop]))
        for number, cloud in enumerate(clouds, start):
            if isinstance(cloud, InputError):
                yield Fault(f"message {number} of {self._topic}", str(cloud))
                continue
            name = stamp_name(cloud.stamp)
            try:
                truth = self._labels(cloud, number, labels)
                if self.recorded and self._settings.predictions:
                    cloud = semantickitti.with_predictions(cloud, Path(self._settings.predictions), name)
                yield Scan(name, cloud, truth)
            except (InputError, OSError) as error:
                yield Fault(name, str(error))
        if self._label_topic and not self._in_step and stop in (None, len(self)):
            self._note_unreadable_labels()

    def _note_unreadable_labels(self) -> None:
        if lost := np.flatnonzero(self._label_stamps == _NEVER).tolist():
            self.warnings.append(
                f"messages {lost[:20]} of {self._label_topic} are corrupt, so their scans lack labels"
            )

    def _scores_recorded(self, topics: Topics) -> bool:
        settings = self._settings
        if settings.score != "auto":
            return settings.score == "recorded"
        if bool(settings.points_topic) != bool(settings.predictions_topic):
            return bool(settings.predictions_topic)
        raw = [topic for topic in topics.points if topic not in topics.labels or self._has_intensity(topic)]
        if raw and topics.predictions:
            raise InputError(
                f"{self.name} holds both raw points ({', '.join(raw)}) and predictions "
                f"({', '.join(topics.predictions)}): choose --score model or --score recorded"
            )
        return bool(topics.predictions)

    def _has_intensity(self, topic: str) -> bool:
        first = next(self._bag.clouds(topic))
        return isinstance(first, Cloud) and bool(set(first.fields) & set(INTENSITY_FIELDS))

    def _choose(self, candidates: list[str], role: str) -> str:
        given: str = getattr(self._settings, f"{role}_topic")
        named = [topic for topic in self._bag.counts if topic.lstrip("/") == given.lstrip("/")]
        if len(choices := named if given else candidates) == 1:
            return choices[0]
        found = f"no topic {given}" if given else f"{len(choices) or 'no'} topics that could be the {role}"
        listed = ", ".join(choices or sorted(self._bag.counts))
        raise InputError(f"{self.name} has {found}: give --{role}-topic one of {listed}")

    def _labels(self, cloud: Cloud, number: int, cursor: "_Cursor") -> Cloud | None:
        if self._label_topic == self._topic:
            return cloud
        if not self.labelled:
            return None
        if self._in_step and number < self._bag.counts[self._label_topic]:
            with suppress(InputError):
                if (labels := cursor.at(number)).stamp == cloud.stamp:
                    return labels
        self._in_step = False
        gaps = np.abs(self._label_stamps - cloud.stamp)
        if gaps.min() > self._tolerance:
            return None
        nearest = np.flatnonzero(gaps == gaps.min())  # several, where stamps repeat
        at = int(nearest[np.abs(nearest - number).argmin()])
        return cursor.at(at) if self._label_topic else semantickitti.labelled(cloud, self._label_files[at])

    @cached_property
    def _label_files(self) -> list[Path]:
        files = sorted(Path(self._settings.labels).glob("*.label"))
        return [
            file
            for file in files
            if 0 <= (named_stamp(file.stem) or 0) < 2**62 and named_stamp(file.stem) is not None
        ]

    @cached_property
    def _label_stamps(self) -> np.ndarray:
        if not self._label_topic:
            return np.array([named_stamp(file.stem) for file in self._label_files])
        clouds = self._bag.clouds(self._label_topic)
        return np.array([cloud.stamp if isinstance(cloud, Cloud) else _NEVER for cloud in clouds])


class _Cursor:
    """A topic's messages by number. That is cheap while the numbers rise."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag, self._topic, self._next = bag, topic, 2**63

    def at(self, number: int) -> Cloud:
        if number < self._next:
            self._clouds, self._next = self._bag.clouds(self._topic, number), number
        cloud = next(islice(self._clouds, number - self._next, None))
        self._next = number + 1
        if isinstance(cloud, InputError):
            raise cloud
        return cloud
