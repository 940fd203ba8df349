import numpy as np
import pytest

from ause_ros.core.pairing import (
    DEFAULT_TOLERANCE,
    LABELS,
    SCANS,
    Message,
    StampPairer,
    partners,
    points_digest,
)
from tests.scenes import cloud_of

SECOND = 10**9


def test_a_digest_knows_the_points_and_not_their_order():
    xyz = np.random.default_rng(0).uniform(-50, 50, (500, 3)).astype(np.float32)
    swapped, no_returns = xyz.copy(), [[0, 0, 0], [np.nan, 1, 1]]
    swapped[[0, 1], 2] = xyz[[1, 0], 2]
    digest = points_digest(cloud_of(xyz))
    assert digest == points_digest(cloud_of(xyz[::-1])) == points_digest(cloud_of([*xyz, *no_returns]))
    assert len({digest, *(points_digest(cloud_of(other)) for other in (swapped, xyz[1:], -xyz))}) == 4


def test_rounded_stamps_pair_and_what_is_left_is_counted():
    scans = [SECOND + 12345, 2 * SECOND, None, 4 * SECOND]
    found = partners(scans, [4 * SECOND, 9 * SECOND, SECOND, SECOND, None], DEFAULT_TOLERANCE)
    assert found.label_of.tolist() == [2, -1, -1, 0]
    assert found.surplus == {"unpaired_labels": 1, "repeated_labels": 1}


def test_a_label_serves_one_scan():
    assert partners([0, 10], [4], 1.0).label_of.tolist() == [0, -1]


@pytest.mark.parametrize(
    ("labels", "expected"), [([30, 10], [1, -1, 0]), ([11, 21, 31], [0, 1, 2])], ids=["by points", "in order"]
)
def test_equal_stamps(labels, expected):
    found = partners([0] * 3, [0] * len(labels), 0, [10, 20, 30].__getitem__, labels.__getitem__)
    assert found.label_of.tolist() == expected


def test_a_lost_message_does_not_shift_a_stream_of_equal_stamps():
    pairer = StampPairer(0)
    arrivals = [(LABELS, 1), (SCANS, 1), (LABELS, 2), (SCANS, 3), (LABELS, 3)]
    found = [pairer.add(kind, Message(0, number, points)) for number, (kind, points) in enumerate(arrivals)]
    assert [partner and partner.digest for partner in found] == [None, 1, None, None, 3]
