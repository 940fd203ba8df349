"""Inputs that several test modules build."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np

from ause_ros.core.cloud import DATATYPES, XYZ, Cloud
from benchmarks.timing import points_of


def cloud_of(xyz, stamp=0, frame="lidar", **fields):
    columns = dict(zip(XYZ, np.asarray(xyz, np.float32).T, strict=False))
    return Cloud({**columns, **{name: np.asarray(column) for name, column in fields.items()}}, stamp, frame)


def predictions_of(xyz, label, uncertainty, stamp=0, frame="lidar"):
    u = np.broadcast_to(np.float32(uncertainty), len(xyz))
    measures = {f"{measure}_uncertainty": u for measure in ("predictive", "model", "data")}
    return cloud_of(xyz, stamp, frame, label=np.asarray(label, np.uint16), confidence=1 - u, **measures)


def wall(columns=40, rows=30, step=0.05):
    """Points on a grid, 10 m ahead, with their column and row numbers."""
    column, row = (a.ravel() for a in np.meshgrid(np.arange(columns), np.arange(rows)))
    return np.column_stack([np.full(len(row), 10.0), column * step, row * step]), column, row


def noisy_pair(seed, stamp=0, size=2000):
    """Predictions and labels of car, road and vegetation, about three quarters right."""
    rng = np.random.default_rng(seed)
    xyz, truth, u = (rng.uniform(-30, 30, (size, 3)), rng.choice([10, 40, 70], size), rng.random(size))
    label = np.where(rng.random(size) < 0.7 * u, rng.choice([10, 40, 70], size), truth)
    return predictions_of(xyz, label, u, stamp), cloud_of(xyz, stamp, label=truth.astype(np.uint32))


def message_of(columns, layout, step, height=1, padding=0, order="<"):
    """A PointCloud2's attributes, for `layout` of {name: (type, offset)}."""
    kinds, offsets = zip(*layout.values(), strict=True)
    dtype = np.dtype(
        {"names": list(layout), "formats": [order + k for k in kinds], "offsets": offsets, "itemsize": step}
    )
    records = np.zeros(len(columns["x"]), dtype)
    for name in set(columns) & set(layout):
        records[name] = columns[name]
    rows = np.pad(records.view(np.uint8).reshape(height, -1), ((0, 0), (0, padding)), constant_values=255)
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=3, nanosec=4), frame_id="lidar"),
        height=height,
        width=len(records) // height,
        fields=[
            SimpleNamespace(name=n, offset=at, datatype=DATATYPES[k], count=1)
            for n, (k, at) in layout.items()
        ],
        is_bigendian=order == ">",
        point_step=step,
        row_step=rows.shape[1],
        data=rows.tobytes(),
    )


def write_sequence(scans, folder):
    for leaf in "velodyne", "labels":
        (folder / leaf).mkdir(parents=True)
    for scan in scans:
        points_of(scan).tofile(folder / "velodyne" / f"{scan.name}.bin")
        scan.labels.field("label").astype("<u4").tofile(folder / "labels" / f"{scan.name}.label")
    return folder


def nuscenes_scans(data):
    from ause_ros.core.scan import Scan

    for number, file in enumerate(sorted((data / "nuscenes/points").glob("*.bin"))):
        points = np.fromfile(file, np.float32).reshape(-1, 5)
        cloud = cloud_of(points, 10**18 + number * 10**8, intensity=points[:, 3])
        labels = np.fromfile(data / "nuscenes/labels" / f"{file.stem}.label", np.uint8)
        yield Scan(file.stem, cloud, cloud.with_fields(label=labels))


def exact_ause(right, uncertainty):
    """The definition, by sorting. Within ties, every point gets the tie's share of right ones."""
    _, tie, sizes = np.unique(uncertainty, return_inverse=True, return_counts=True)
    shares, k = np.repeat(np.bincount(tie, right) / sizes, sizes), np.arange(1, len(right) + 1)
    return np.mean((np.minimum(k, right.sum()) - shares.cumsum()) / k)


def ause_process(*arguments, **options):
    command = [sys.executable, "-m", "ause_ros", *map(str, arguments)]
    environment = {**os.environ, "COLUMNS": "200"}
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment, **options
    )


def read_report(folder):
    return json.loads((folder / "report.json").read_text())
