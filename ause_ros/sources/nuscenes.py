"""nuScenes and nuScenes-lidarseg as they are downloaded: the LiDAR's keyframes, one source a scene."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.pose import matrix_of
from ause_ros.core.scan import Source
from ause_ros.core.stamps import LAST_STAMP
from ause_ros.sources.file_source import FileSource, ScanFile, selected
from ause_ros.sources.label_files import label_folder
from ause_ros.sources.saved_predictions import SavedPredictions
from ause_ros.sources.settings import Purpose, SourceSettings

DESCRIPTION = "a nuScenes root (with a v1.0-* folder)"
Row = dict[str, Any]
_NAME = re.compile(r"\w[^/\0]*")  # of a scene or a scan, which `ause segment` makes a file's name
log = logging.getLogger(__name__)


class Scene(FileSource):
    """Its scans are named by their sample_data tokens, as in the benchmark."""

    frame = "LIDAR_TOP"


def open_path(path: Path, settings: SourceSettings, purpose: Purpose) -> list[Source]:
    versions = [table.parent for table in (*path.glob("sample_data.json"), *path.glob("*/sample_data.json"))]
    if not versions:
        return []
    if len(versions) > 1:
        raise InputError(
            f"{path} has several versions of nuScenes: give one of {', '.join(map(str, versions))}"
        )
    try:
        scenes = _scenes(versions[0])
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"the tables in {versions[0]} are damaged or incomplete: {error}") from error
    names = selected(sorted(scenes), settings.sequences, path)
    present = [name for name in names if any(scan.file.exists() for scan in scenes[name])]
    if not present:
        raise InputError(f"{versions[0]} has tables, but the scans in samples/LIDAR_TOP are missing")
    if len(present) < len(names):  # the download comes in ten parts
        log.warning(
            f"{len(names) - len(present)} of {len(names)} scenes are not downloaded, and are left out"
        )
    return [
        Scene(
            name,
            scenes[name],
            label_folder(settings, name, purpose),
            SavedPredictions.given(settings, name, purpose),
            purpose,
        )
        for name in present
    ]


def _scenes(tables: Path) -> dict[str, list[ScanFile]]:
    root = tables.parent
    sensors = _table(tables, "sensor", lambda row: row["channel"] == Scene.frame)
    mounts = _table(tables, "calibrated_sensor", lambda row: row["sensor_token"] in sensors)
    keyframes = _table(
        tables, "sample_data", lambda row: row["is_key_frame"] and row["calibrated_sensor_token"] in mounts
    )
    needed = {row["ego_pose_token"] for row in keyframes.values()}
    ego_poses = _table(tables, "ego_pose", lambda row: row["token"] in needed)
    samples, scene_rows = _table(tables, "sample"), _table(tables, "scene")
    segmented = _table(tables, "lidarseg") if (tables / "lidarseg.json").exists() else {}
    labels = {row["sample_data_token"]: root / row["filename"] for row in segmented.values()}
    scenes = defaultdict(list)
    for token, row in sorted(keyframes.items(), key=lambda item: item[1]["timestamp"]):
        pose = _matrix(ego_poses[row["ego_pose_token"]]) @ _matrix(mounts[row["calibrated_sensor_token"]])
        scene, stamp = (
            scene_rows[samples[row["sample_token"]]["scene_token"]]["name"],
            int(row["timestamp"]) * 1000,
        )
        if not (_NAME.fullmatch(scene) and _NAME.fullmatch(token) and 0 <= stamp <= LAST_STAMP):
            raise ValueError(f"sample_data {token!r} of {scene!r} has a name or a time that is not valid")
        scenes[scene].append(ScanFile(token, root / row["filename"], stamp, pose, labels.get(token)))
    return scenes


def _table(tables: Path, name: str, wanted: Callable[[Row], bool] = bool) -> dict[str, Row]:
    """The wanted rows by token. The others, which are millions, are dropped while it is parsed."""
    file = tables / f"{name}.json"
    try:
        rows = json.loads(file.read_bytes(), object_hook=lambda row: row if wanted(row) else None)
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"cannot read {file.name} ({error})") from error
    return {row["token"]: row for row in rows if row}


def _matrix(row: Row) -> np.ndarray:
    position = SimpleNamespace(**dict(zip("xyz", map(float, row["translation"]), strict=True)))
    return matrix_of(position, SimpleNamespace(**dict(zip("wxyz", map(float, row["rotation"]), strict=True))))
