"""Scans and their labels, which come as separate messages, paired by stamp.

The live monitor and the bag reader both pair through `StampPairer`, so they agree.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.digest import digest_of_points

SCANS, LABELS = "scans", "labels"
DEFAULT_TOLERANCE = 0.001  # s: enough for stamps that were rounded, and far less than a scan's period


def points_digest(cloud: Cloud) -> int:
    """63 bits that depend on a cloud's x, y and z, and not on the order of its points."""
    return digest_of_points(*cloud.xyz())


@dataclass(frozen=True, order=True)
class Message:
    """A scan or its labels. Messages sort by stamp, and then by arrival."""

    stamp: int  # ns
    number: int  # in the order of arrival
    digest: int | None = field(compare=False, default=None)  # of its points, where known
    content: Any = field(compare=False, default=None)


class Waiting:
    """The messages of one kind that have no partner yet."""

    def __init__(self) -> None:
        self.by_arrival: dict[int, Message] = {}
        self._by_stamp: list[Message] = []
        self._by_digest: dict[int | None, dict[int, Message]] = defaultdict(dict)

    def add(self, message: Message) -> None:
        self.by_arrival[message.number] = self._by_digest[message.digest][message.number] = message
        insort(self._by_stamp, message)

    def remove(self, message: Message) -> None:
        del self.by_arrival[message.number], self._by_digest[message.digest][message.number]
        del self._by_stamp[bisect_left(self._by_stamp, message)]
        if not self._by_digest[message.digest]:
            del self._by_digest[message.digest]

    def with_points_of(self, message: Message) -> list[Message]:
        return [] if message.digest is None else list(self._by_digest.get(message.digest, {}).values())

    def around(self, stamp: int) -> list[Message]:
        """The first to have arrived at the next lower stamp, and at this or the next higher one."""
        above = self._first_at(stamp)
        below = [self._by_stamp[self._first_at(self._by_stamp[above - 1].stamp)]] if above else []
        return below + self._by_stamp[above : above + 1]

    def _first_at(self, stamp: int) -> int:
        return bisect_left(self._by_stamp, Message(stamp, -1))


class StampPairer:
    """Pairs messages one to one. Whichever comes first waits for the other.

    Among those within `tolerance` seconds, a message with the same points is taken first, then the
    nearest stamp, then the longest waiting. Some simulators leave every stamp at 0. So while the
    stamps stand still and partners have had the same points, only the same points pair.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = round(tolerance * 1e9)
        self.waiting = {SCANS: Waiting(), LABELS: Waiting()}
        self._stamp_of_equal_points: int | None = None  # of the last pair that had them

    def add(self, kind: str, message: Message) -> Message | None:
        """Return the partner of `message` if it is waiting. Otherwise `message` waits."""
        partner = self.take_partner(kind, message)
        if partner is None:
            self.waiting[kind].add(message)
        return partner

    def take_partner(self, kind: str, message: Message, same_points_only: bool = False) -> Message | None:
        """As `add`, but `message` does not wait."""
        others = self.waiting[LABELS if kind == SCANS else SCANS]
        if partner := self._nearest(others.with_points_of(message), message.stamp):
            self._stamp_of_equal_points = message.stamp
        elif not same_points_only and not self._stands_still(message.stamp):
            partner = self._nearest(others.around(message.stamp), message.stamp)
        if partner:
            others.remove(partner)
        return partner

    def require_same_points(self, stamp: int) -> None:
        """Two messages with this stamp proved not to belong together."""
        self._stamp_of_equal_points = stamp

    def nearest_miss(self) -> float | None:
        """Seconds between the closest two stamps that wait for each other."""
        scans, labels = self.waiting[SCANS].by_arrival.values(), self.waiting[LABELS]
        gaps = [abs(scan.stamp - other.stamp) for scan in scans for other in labels.around(scan.stamp)]
        return min(gaps) / 1e9 if gaps else None

    def _nearest(self, candidates: list[Message], stamp: int) -> Message | None:
        near = [each for each in candidates if abs(each.stamp - stamp) <= self._tolerance]
        return min(near, key=lambda each: (abs(each.stamp - stamp), each.number), default=None)

    def _stands_still(self, stamp: int) -> bool:
        last = self._stamp_of_equal_points
        return last is not None and abs(stamp - last) <= self._tolerance


@dataclass(frozen=True)
class Partners:
    label_of: np.ndarray  # for each scan, the number of its label message, or -1
    surplus: dict[str, int]  # the label messages that are left: `unpaired_labels` and `repeated_labels`


def partners(
    scan_stamps: Sequence[int | None],
    label_stamps: Sequence[int | None],
    tolerance: float,
    scan_digest: Callable[[int], int] | None = None,
    label_digest: Callable[[int], int] | None = None,
) -> Partners:
    """Pair two whole topics. A stamp of None stands for a message that cannot be read.

    The two functions give the `points_digest` of a message by its number. They are called, with
    rising numbers, only for messages that the stamps cannot tell apart.
    """
    shared = _shared(scan_stamps, tolerance) | _shared(label_stamps, tolerance)
    scans = _messages(scan_stamps, shared, tolerance, scan_digest)
    labels = _messages(label_stamps, shared, tolerance, label_digest)
    pairer, label_of = StampPairer(tolerance), np.full(len(scan_stamps), -1)
    for message in labels:
        pairer.add(LABELS, message)
    for scan in scans:
        if partner := pairer.take_partner(SCANS, scan, same_points_only=True):
            label_of[scan.number] = partner.number
    left, copies = pairer.waiting[LABELS], 0
    taken = {(each.stamp, each.digest) for each in labels if each.number not in left.by_arrival}
    for message in [each for each in left.by_arrival.values() if (each.stamp, each.digest) in taken]:
        left.remove(message)  # a copy of labels that have their scan is no other scan's
        copies += 1
    for scan in scans:
        if label_of[scan.number] < 0 and (partner := pairer.take_partner(SCANS, scan)):
            label_of[scan.number] = partner.number
            taken.add((partner.stamp, partner.digest))
    unpaired = len({(each.stamp, each.digest) for each in left.by_arrival.values()} - taken)
    repeated = copies + len(left.by_arrival) - unpaired
    return Partners(label_of, {"unpaired_labels": unpaired, "repeated_labels": repeated})


def _shared(stamps: Sequence[int | None], tolerance: float) -> set[int]:
    """The stamps that lie within the tolerance of another."""
    neighbours = pairwise(sorted(stamp for stamp in stamps if stamp is not None))
    return {stamp for pair in neighbours if pair[1] - pair[0] <= round(tolerance * 1e9) for stamp in pair}


def _messages(
    stamps: Sequence[int | None], shared: set[int], tolerance: float, digest: Callable[[int], int] | None
) -> list[Message]:
    """The readable messages, with a digest for those whose stamp is near a `shared` one."""
    ordered, reach = sorted(shared), round(tolerance * 1e9)

    def is_ambiguous(stamp: int) -> bool:
        return bisect_left(ordered, stamp - reach) < bisect_left(ordered, stamp + reach + 1)

    return [
        Message(int(stamp), number, digest(number) if digest and is_ambiguous(stamp) else None)
        for number, stamp in enumerate(stamps)
        if stamp is not None
    ]
