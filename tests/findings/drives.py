"""Small drives with known wrong labels. The sensor drives along x, 2 m a scan, past blocks of points."""

from dataclasses import dataclass

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.pose import rigid
from ause_ros.findings.audit import Audit
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.points import ScanInfo, ScoredPoints

CLASSES = ClassSet.load()
BLOCK = (np.array(list(np.ndindex(6, 6, 6))) - 2.5) * 0.2  # 216 points in a cube of 1 m


@dataclass(frozen=True)
class Block:
    at: tuple  # in the fixed frame, in scan 0
    truth: str
    predicted: str
    wrong_in: range = range(1000)  # in other scans, the prediction is the label
    seen_in: range = range(1000)
    speed: float = 0.0  # m a scan, along x
    instance: int = 0
    rides: bool = False  # `at` is in the sensor's frame


def pose_of(number, origin=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rigid((*np.add((2 * number, 0, 0), origin), 0, 0, 7 * number))
    return pose


def scan_of(number, blocks, posed=True, origin=(0, 0, 0), prefix=""):
    pose, rng, parts = pose_of(number), np.random.default_rng(number), []
    for block in (block for block in blocks if number in block.seen_in):
        xyz = BLOCK + block.at + (block.speed * number, 0, 0) + rng.normal(0, 0.01, BLOCK.shape)
        xyz = xyz if block.rides else (xyz - pose[:3, 3]) @ pose[:3, :3]
        predicted = block.predicted if number in block.wrong_in else block.truth
        columns = CLASSES.index(block.truth), CLASSES.index(predicted), block.instance
        parts.append(np.column_stack([xyz, np.tile(columns, (len(xyz), 1))]))
    table = np.vstack(parts).T
    points = ScoredPoints(
        xyz=np.ascontiguousarray(table[:3], np.float32),
        truth=table[3].astype(np.uint8),
        predicted=table[4].astype(np.uint8),
        uncertainty={"predictive": np.full(table.shape[1], 0.05, np.float32)},
        confidence=None,
        instances=table[5].astype(np.uint32),
    )
    return ScanInfo(f"{prefix}{number:06d}", pose=pose_of(number, origin) if posed else None), points


def audit_of(scans, verdicts=(), **settings):
    audit = Audit(CLASSES.names, FindingSettings(**settings))
    audit.leave_out(list(verdicts))
    for scan in scans:
        audit.add(*scan)
    return audit


def drive_of(blocks, scans=12, **options):
    return [scan_of(number, blocks, **options) for number in range(scans)]
