"""Which of a bag's topics hold the points, the predictions and the labels."""

import numpy as np

from ause_ros.core.cloud import INTENSITY_FIELDS, XYZ, Cloud
from ause_ros.core.errors import InputError
from ause_ros.sources.bag_messages import Bag
from ause_ros.sources.messages import CLOUD
from ause_ros.sources.settings import Purpose, SourceSettings

_SAMPLES = 8  # messages tried at a topic's start, and as many again throughout it


class Topics:
    """A bag's cloud topics, sorted into candidates by the fields of their first readable message."""

    def __init__(self, bag: Bag, name: str, settings: SourceSettings, purpose: Purpose) -> None:
        self._name, self._settings, self._purpose = name, settings, purpose
        self.all = bag.topics(CLOUD)
        self.unreadable: list[str] = []  # why, for each topic whose messages cannot be decoded
        self._fields = {topic: types for topic in self.all if (types := self._sample(bag, topic))}
        foreign = [topic for topic in self._fields if not self._is_own_output(topic)]
        self._predictions = [t for t in foreign if self._has(t, purpose.uncertainty_field)]
        inputs = [topic for topic in foreign if topic not in self._predictions]
        self._labels = [
            t
            for t in foreign
            if self._has(t, purpose.truth_field) and purpose.may_hold_truth(self._fields[t])
        ]
        # A label cloud that kept its intensity is not a second sensor.
        points = [topic for topic in inputs if self._has(topic, *INTENSITY_FIELDS)] or inputs
        self._points = [topic for topic in points if topic not in self._labels] or points

    def chosen(self) -> dict[str, str]:
        """The topic for `points` or for `predictions`, and for `labels` if the bag's are used."""
        settings, purpose = self._settings, self._purpose
        role = (
            "predictions" if purpose.scoring and not settings.predictions and self._recorded() else "points"
        )
        candidates = self._predictions if role == "predictions" else self._points
        unclaimed = [topic for topic in candidates if not _same(topic, settings.labels_topic)]
        topic = self._choose(unclaimed or candidates, role)
        if not purpose.labelled or settings.labels:
            return {role: topic}
        labels = self._labels
        if role == "predictions" and purpose.truth_field == purpose.prediction_field:
            labels = [other for other in labels if other != topic]
        if topic in labels and settings.points_topic:
            labels = [topic]
        if not labels and not settings.labels_topic:
            return {role: topic}
        return {role: topic, "labels": self._choose(labels, "labels")}

    def _sample(self, bag: Bag, topic: str) -> dict[str, np.dtype] | None:
        """The type of each field. Several messages are tried, as drivers may start with empty clouds."""
        count, reason = bag.count(topic), ""
        for number in sorted({*range(count)[:_SAMPLES], *range(count)[:: -max(count // _SAMPLES, 1)]}):
            try:
                message = bag.message(topic, number)
                if message.width and message.height:
                    return {name: column.dtype for name, column in Cloud.from_message(message).fields.items()}
            except InputError as error:
                reason = str(error)
        if reason:
            self.unreadable.append(f"{topic} cannot be decoded: {reason}")
        return None

    def _has(self, topic: str, *fields: str) -> bool:
        return any(field in self._fields[topic] for field in fields)

    def _is_own_output(self, topic: str) -> bool:
        """The segmenter's `~/semantic`, under any name. PCL's XYZRGBL has a label of 32 bits."""
        types = self._fields[topic]
        if set(types) - {"trusted"} != {*XYZ, "rgb", "label"}:
            return False
        return topic.endswith("/semantic") or (types["rgb"] == np.float32 and types["label"] == np.uint16)

    def _recorded(self) -> bool:
        settings = self._settings
        if settings.score != "auto":
            return settings.score == "recorded"
        if settings.points_topic or settings.predictions_topic:
            return bool(settings.predictions_topic)
        raw = [t for t in self._points if t not in self._labels or self._has(t, *INTENSITY_FIELDS)]
        if raw and self._predictions:
            raise InputError(
                f"{self._name} holds both raw points ({', '.join(raw)}) and predictions "
                f"({', '.join(self._predictions)}): choose --score model or --score recorded"
            )
        if self.unreadable and not raw and not self._predictions:  # labels must not stand in for them
            raise InputError(f"in {self._name}, {'; '.join(self.unreadable)}")
        return bool(self._predictions)

    def _choose(self, candidates: list[str], role: str) -> str:
        given: str = getattr(self._settings, f"{role}_topic")
        named = [topic for topic in self.all if _same(topic, given)]
        if len(choices := named if given else candidates) == 1:
            return choices[0]
        if not given and not choices and self.unreadable:
            raise InputError(f"in {self._name}, {'; '.join(self.unreadable)}")
        if not given and not self._fields:
            raise InputError(f"the clouds of {self._name} are empty")
        found = f"no topic {given}" if given else f"{len(choices) or 'no'} topics that could be the {role}"
        raise InputError(
            f"{self._name} has {found}: give --{role}-topic one of {', '.join(choices or self.all)}"
        )


def _same(topic: str, given: str) -> bool:
    return topic.strip("/") == given.strip("/")
