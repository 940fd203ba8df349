"""Live predictions and labels, which wait for each other in bounded queues."""

import statistics
from collections import deque
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.pairing import LABELS, SCANS, Message, StampPairer, points_digest
from ause_ros.core.stamps import stamp_name, variant_name
from ause_ros.evaluation.ledger import KeyTable, scan_key
from ause_ros.metrics.points import ScanInfo

MAX_WAITING = 1000  # clouds of a kind, however small
UNPAIRED = 20  # clouds of each kind without one pair, before it is worth a warning
SILENT = 10  # scans without a label message, before labels count as stopped


@dataclass(frozen=True)
class Arrival:
    """A cloud of predictions or of labels."""

    scan: ScanInfo
    cloud: Cloud
    digest: int  # of its points

    @classmethod
    def of(cls, cloud: Cloud) -> "Arrival":
        digest, stamp = points_digest(cloud), cloud.stamp
        scan = ScanInfo(stamp_name(stamp), stamp=stamp, frame=cloud.frame, key=scan_key(cloud, digest))
        return cls(scan, cloud, digest)


class Streams:
    """Pairs the two streams. Past `memory` bytes, the cloud that has waited longest is given up."""

    def __init__(self, tolerance: float, memory: int) -> None:
        self._pairer, self._memory, self._numbers = StampPairer(tolerance), memory, count()
        self._gaps: deque[int] = deque(maxlen=5)  # scans between recent label messages
        self.restart()

    def restart(self) -> None:
        """For a new run. Waiting labels stay true, but waiting predictions may be another model's."""
        scans, labels = self._pairer.waiting[SCANS], self._pairer.waiting[LABELS]
        for message in list(scans.by_arrival.values()):
            scans.remove(message)
        self._first_scan_at = KeyTable()  # each stamp's first scan
        self._labels = KeyTable()  # how many pairs each label message is in
        self._parted: deque[tuple[int, int, str]] = deque(maxlen=MAX_WAITING)  # two keys, the scan's name
        for message in labels.by_arrival.values():
            self._labels.raise_to(message.content.scan.key, 0)
        self.received, self.paired = {SCANS: 0, LABELS: len(labels.by_arrival)}, 0
        self._since_pair, self._scans_since_labels = {SCANS: 0, LABELS: 0}, 0

    def named(self, predictions: Cloud) -> Arrival:
        """A scan is named by its stamp, and by its points too if an earlier scan has that stamp."""
        arrival, stamp = Arrival.of(predictions), predictions.stamp
        if (first := self._first_scan_at.get(stamp)) is None:
            self._first_scan_at.put(stamp, arrival.scan.key)
        elif first != arrival.scan.key:
            return replace(arrival, scan=replace(arrival.scan, name=variant_name(stamp, arrival.digest)))
        return arrival

    def add(self, kind: str, arrival: Arrival) -> Arrival | None:
        """The partner of `arrival`, if that is waiting. Otherwise `arrival` waits."""
        self._count(kind, arrival)
        message = self._message(arrival)
        self._refresh_copies(kind, message)
        if (partner := self._pairer.add(kind, message)) is None:
            self._give_up_oldest()
            return None
        self.paired, self._since_pair = self.paired + 1, {SCANS: 0, LABELS: 0}
        self._count_pairs((arrival if kind == LABELS else partner.content).scan.key, 1)
        found: Arrival = partner.content
        return found

    def part(self, predictions: Arrival, labels: Arrival) -> bool:
        """Let the halves of a pair whose points do not fit wait again: other scans may share their stamp.

        Returns whether the labels are known to be another scan's. Then the two were never a pair.
        """
        if predictions.digest == labels.digest:
            return False
        self._pairer.require_same_points(labels.cloud.stamp)
        for kind, arrival in (SCANS, predictions), (LABELS, labels):
            self._pairer.waiting[kind].add(self._message(arrival))
        self._give_up_oldest()
        if copy_is_paired := (self._labels.get(labels.scan.key) or 0) > 1:
            self._count_pairs(labels.scan.key, -1)
        else:
            self._parted.append((predictions.scan.key, labels.scan.key, predictions.scan.name))
        return copy_is_paired

    def dissolve(self, predictions: Arrival, labels: Arrival) -> list[tuple[str, int]]:
        """Undo the parted pairs that a half of this new pair was in. Returns their scans' names and keys."""
        undone = []
        for scan, label, name in list(self._parted):
            if scan == predictions.scan.key or label == labels.scan.key:
                self._parted.remove((scan, label, name))
                self._count_pairs(label, -1)
                undone.append((name, scan))
        return undone

    def surplus_labels(self) -> dict[str, int]:
        """The label messages that have no scan, whether they still wait or were given up."""
        pairs = self._labels.values()
        unpaired = int(np.sum(pairs == 0))
        left = self.received[LABELS] - int(pairs.sum())
        return {"unpaired_labels": unpaired, "repeated_labels": left - unpaired}

    def nearest_miss(self) -> float | None:
        """Seconds between the closest two stamps that wait for each other."""
        return self._pairer.nearest_miss()

    def warnings(self) -> dict[str, str]:
        """By kind, the signs that scans go unscored."""
        found = {}
        if min(self._since_pair.values()) >= UNPAIRED:
            found["pairing"] = (
                f"predictions and labels do not pair; the nearest stamps are {self.nearest_miss()} s apart: "
                "set pairing.tolerance, or raise queue_megabytes if one of them comes late"
            )
        if self._gaps and self._scans_since_labels >= max(SILENT, 3 * statistics.median_low(self._gaps)):
            found["labels_stopped"] = (
                f"the labels have stopped: the scores leave out the last {self._scans_since_labels} scans"
            )
        return found

    def _message(self, arrival: Arrival) -> Message:
        return Message(arrival.cloud.stamp, next(self._numbers), arrival.digest, arrival)

    def _count_pairs(self, label: int, change: int) -> None:
        self._labels.put(label, (self._labels.get(label) or 0) + change)

    def _count(self, kind: str, arrival: Arrival) -> None:
        self.received[kind] += 1
        self._since_pair[kind] += 1
        if kind == SCANS:
            self._scans_since_labels += 1
            return
        self._labels.raise_to(arrival.scan.key, 0)
        self._gaps.append(self._scans_since_labels if self._gaps else 0)
        self._scans_since_labels = 0

    def _refresh_copies(self, kind: str, message: Message) -> None:
        """A copy of this cloud that still waits from an earlier replay must not outlive a correction."""
        waiting = self._pairer.waiting[kind]
        for copy in waiting.with_points_of(message):
            if copy.content.scan.key == message.content.scan.key:
                waiting.remove(copy)
                waiting.add(replace(copy, content=message.content))

    def _give_up_oldest(self) -> None:
        while True:
            sizes = {
                waiting: sum(message.content.cloud.nbytes for message in waiting.by_arrival.values())
                for waiting in self._pairer.waiting.values()
            }
            fullest = max(sizes, key=lambda waiting: (len(waiting.by_arrival) > MAX_WAITING, sizes[waiting]))
            waits = len(fullest.by_arrival)
            if waits <= 1 or (waits <= MAX_WAITING and sum(sizes.values()) <= self._memory):
                return
            fullest.remove(next(iter(fullest.by_arrival.values())))
