"""One pass over a bag, for what cannot be told from a single message: stamps, names and poses."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from ause_ros.core.errors import InputError
from ause_ros.core.pairing import points_digest
from ause_ros.core.stamps import stamp_name, variant_name
from ause_ros.core.transforms import TransformTree
from ause_ros.sources.bag_messages import Bag
from ause_ros.sources.messages import ODOMETRY, TF, deserialised, header_stamp

Stamps = list[int | None]  # of a topic's messages; None for one that cannot be read
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timeline:
    """The stamps of some cloud topics, and the bag's transforms."""

    stamps: dict[str, Stamps]  # by cloud topic
    transforms: TransformTree
    damage: dict[str, str]  # by topic: why its first unreadable message is so

    @classmethod
    def of(cls, bag: Bag, topics: list[str]) -> "Timeline":
        """The first of `topics` holds the scans."""
        timeline = cls({topic: [] for topic in topics}, TransformTree(), {})
        # Other topics of this type, such as Gazebo's ground truth, need not fit the robot's tree.
        tf = [topic for topic in bag.topics(TF) if topic.rpartition("/")[2] in ("tf", "tf_static")]
        for topic, data, ros1 in bag.serialised([*timeline.stamps, *tf]):
            if isinstance(data, InputError):
                timeline.damage.setdefault(topic, str(data))
            if topic in timeline.stamps:
                timeline.stamps[topic].append(header_stamp(data, ros1) if isinstance(data, bytes) else None)
            elif isinstance(data, bytes):
                with suppress(InputError):
                    timeline.transforms.add_tf(deserialised(data, TF, ros1), topic.endswith("static"))
        if bag.topics(ODOMETRY):
            with suppress(InputError):
                frame = bag.message(topics[0], bag.count(topics[0]) // 2).header.frame_id
                _add_odometry(bag, timeline.transforms, frame)
        return timeline


def _add_odometry(bag: Bag, transforms: TransformTree, frame: str) -> None:
    """The first odometry topic that gives `frame` a pose, unless TF does so already."""
    for topic in bag.topics(ODOMETRY):
        if transforms.fixed_frame(frame):
            return
        child = bag.message(topic, 0).child_frame_id or "base_link"
        if transforms.lookup(child, frame, 0) is not None:
            log.info(f"poses are taken from {topic}")
            for _, data, ros1 in bag.serialised([topic]):
                if isinstance(data, bytes):
                    with suppress(InputError):
                        transforms.add_odometry(deserialised(data, ODOMETRY, ros1))


def digests(bag: Bag, topic: str) -> Callable[[int], int]:
    """A function from a message's number to the digest of its points."""

    @cache
    def digest(number: int) -> int:
        try:
            return points_digest(bag.cloud(topic, number))
        except InputError:
            return -1 - number  # unlike any other

    return digest


def scan_names(stamps: Stamps, topic: str, digest: Callable[[int], int]) -> list[str]:
    """Each scan's stamp. Where different scans share one, all but the first have their digest too."""
    counts = Counter(stamps)
    first: dict[int, int] = {}  # by shared stamp: the digest of its first scan
    names = []
    for number, stamp in enumerate(stamps):
        if stamp is None:
            names.append(f"message {number} of {topic}")
        elif counts[stamp] == 1 or first.setdefault(stamp, digest(number)) == digest(number):
            names.append(stamp_name(stamp))
        else:
            names.append(variant_name(stamp, digest(number)))
    return names
