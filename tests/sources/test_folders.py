"""Sequences, point files, nuScenes, and the predictions that are saved for them."""

import json
import struct

import numpy as np
import pytest

from ause_ros import InputError
from ause_ros.core.classes import ClassSet
from ause_ros.sources.float_files import read_floats
from ause_ros.sources.playlist import implied_label_classes, playlist
from ause_ros.sources.settings import Purpose, SourceSettings
from tests.core.test_transforms import pose
from tests.sources.test_sources import opened

POINTS = np.array([[1.5, 2, -1, 0.25], [4, -5, 6, 0.5], [7, 8, 9.75, 1]], "<f4")
IDS = np.array([10, 40, 70], "<u4")
SCORING = Purpose(scoring=True)


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
    return file


def sequence(folder, frames=(0, 1)):
    for frame in frames:
        put(folder / f"velodyne/{frame:06}.bin", POINTS.tobytes())
        put(folder / f"labels/{frame:06}.label", IDS.tobytes())
    return folder


def assert_is_the_scan(scan):
    assert np.column_stack([*scan.points.xyz(), scan.points.field("intensity")]).tolist() == POINTS.tolist()
    assert scan.labels.field("label").tolist() == IDS.tolist()


def test_a_files_record_size_is_told_from_its_content(data, sequence08, tmp_path):
    rng = np.random.default_rng(0)
    files = sequence08 / "velodyne/000000.bin", data / "sensors/ouster_os1_64_rellis.bin"
    scans = [np.fromfile(file, "<f4").reshape(-1, 4) for file in files]
    scans.append(np.fromfile(data / "nuscenes/points/000000.bin", "<f4").reshape(-1, 5)[:, :4])
    for records in map(np.load, sorted((data / "sensors").glob("*.npy"))):
        scans.append(np.column_stack([records[name] for name in ("x", "y", "z", "intensity")]))
    for points in scans + [rng.permutation(points) for points in scans]:
        count = len(points) // 420 * 420  # so that every width divides the size
        ring, time = np.arange(count) % 32, np.linspace(0, 0.1, count)
        wide = np.column_stack([points[:count], ring, time, time]).astype("<f4")
        for width in 3, 4, 5, 6, 7:
            columns = read_floats(put(tmp_path / "scan.bin", wide[:, :width].tobytes()))
            assert np.array_equal(np.column_stack(list(columns.values())), wide[:, :width], equal_nan=True)


def test_files_of_another_type_are_refused(sequence08, tmp_path):
    points = np.fromfile(sequence08 / "velodyne/000000.bin", "<f4").reshape(-1, 4)[:8400]
    with pytest.raises(InputError, match="float32"):
        read_floats(put(tmp_path / "scan.bin", points.astype("f8").tobytes()))
    put(tmp_path / "s/velodyne/0.bin", points.tobytes())
    put(tmp_path / "s/labels/0.label", (sequence08 / "labels/000000.label").read_bytes()[:8400])
    assert "has 8400 bytes" in next(opened(tmp_path / "s").read()).reason  # not one-byte labels


def test_five_floats_and_one_byte_labels(data):
    scan = next(opened(data / "nuscenes").read())
    assert np.array_equal(
        scan.labels.field("label"), np.fromfile(data / "nuscenes/labels/000000.label", "u1")
    )
    assert np.array_equal(
        scan.points.field("z"), np.fromfile(data / "nuscenes/points/000000.bin", "<f4")[2::5]
    )


@pytest.mark.parametrize(
    "text",
    [
        "1700000000.0\n1700000000.1\n",
        "# ns\r\n1700000000000000000\r\n\r\n1700000000100000000",
        "1.7e15\n1700000000100000",
    ],
)
def test_unix_times_are_the_stamps(tmp_path, text):
    put(sequence(tmp_path / "07") / "times.txt", text)
    assert [s.points.stamp - 17 * 10**17 for s in opened(tmp_path / "07").read()] == [0, 10**8]


def test_a_bad_line_of_times_is_named(tmp_path):
    put(sequence(tmp_path) / "times.txt", "0\n0,1\n")
    with pytest.raises(InputError, match=r"line 2 of .*'0,1'"):
        opened(tmp_path)


def test_poses_go_from_the_cameras_frame_to_the_lidars(tmp_path, caplog):
    ahead = [f"1 0 0 0 0 1 0 0 0 0 1 {metres}\n" for metres in range(4)]
    put(sequence(tmp_path, (0, 3)) / "poses.txt", "".join(ahead))
    assert [scan.pose for scan in opened(tmp_path).read()] == [None, None]
    assert "camera's frame" in caplog.text
    put(tmp_path / "calib.txt", "P0: 7 0 6 0 0 7 1 0 0 0 1 0\r\nTr: 0 -1 0 0 0 0 -1 -0.1 1 0 0 -0.3\r\n")
    _, last = opened(tmp_path).read()
    assert np.allclose(last.pose, pose(x=3))
    assert np.allclose(last.transforms.lookup("map", "velodyne", last.points.stamp), pose(x=3))


def test_label_files_without_a_scan_are_counted(tmp_path):
    (sequence(tmp_path) / "velodyne/000001.bin").unlink()
    assert opened(tmp_path).surplus_labels() == {"unpaired_labels": 1}


ROWS = [(*point, label) for point, label in zip(POINTS.tolist(), IDS.tolist(), strict=True)]
TEXT = "".join(" ".join(map(str, row)) + "\n" for row in ROWS)
PCD = (
    "# .PCD v0.7\nVERSION 0.7\n"
    "FIELDS x y z intensity label\nSIZE 4 4 4 4 4\nTYPE F F F F U\nCOUNT 1 1 1 1 1\n"
    "WIDTH 3\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 3\nDATA {}\n"
)
PLY = (
    "ply\nformat {} 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
    "property float scalar_Intensity\nproperty int scalar_Classification\nend_header\n"
)


def packed(order):
    return b"".join(struct.pack(f"{order}4fI", *row) for row in ROWS)


def lzf_literals(data):
    pieces = [data[start : start + 32] for start in range(0, len(data), 32)]
    body = b"".join(bytes([len(piece) - 1]) + piece for piece in pieces)
    return struct.pack("<II", len(body), len(data)) + body


FILES = {
    "text.pcd": PCD.format("ascii") + TEXT,
    "windows.pcd": "\ufeff" + (PCD.format("ascii") + TEXT.replace(" ", "\t")).replace("\n", " \r\n"),
    "binary.pcd": PCD.format("binary").encode() + packed("<"),
    "packed.PCD": PCD.format("binary_compressed").encode() + lzf_literals(POINTS.T.tobytes() + IDS.tobytes()),
    "text.ply": PLY.format("ascii") + TEXT,
    "little.ply": PLY.format("binary_little_endian").encode() + packed("<"),
    "big.ply": PLY.format("binary_big_endian").encode() + packed(">"),
}


@pytest.mark.parametrize("name", FILES)
def test_point_files_with_a_label_field(tmp_path, name):
    put(tmp_path / f"10-{name}", FILES[name][:-20])
    put(tmp_path / f"9-{name}", FILES[name])
    source = opened(tmp_path)
    whole, cut = source.read()
    assert source.labelled
    assert_is_the_scan(whole)
    assert f"10-{name}" in cut.reason


def test_point_files_named_by_their_stamps_with_another_label_field(tmp_path):
    put(tmp_path / "1700000000.25.pcd", FILES["text.pcd"].replace("label", "ObjTag"))
    assert not opened(tmp_path).labelled
    (scan,) = opened(tmp_path, Purpose(truth_field="ObjTag")).read()
    assert (scan.points.stamp, scan.labels.field("ObjTag").tolist()) == (
        1_700_000_000_250_000_000,
        [10, 40, 70],
    )


def test_a_single_file_keeps_its_time_and_its_labels(tmp_path):
    put(sequence(tmp_path) / "times.txt", "1700000000\n1700000007\n")
    source = opened(tmp_path / "velodyne/000001.bin")
    (scan,) = source.read()
    assert_is_the_scan(scan)
    assert (scan.points.stamp, source.surplus_labels()) == (1_700_000_007 * 10**9, {})


def nuscenes(root):
    """Two scenes with a keyframe, a sweep and a camera image each. The sensor is turned to the left."""
    turned = {"translation": [1, 0, 2], "rotation": [0.5**0.5, 0, 0, 0.5**0.5]}
    tables = {name: [] for name in ("scene", "sample", "sample_data", "ego_pose", "lidarseg")}
    tables["sensor"] = [{"token": name, "channel": name} for name in ("LIDAR_TOP", "CAM_FRONT")]
    tables["calibrated_sensor"] = [
        {**row, "sensor_token": row["token"], **turned} for row in tables["sensor"]
    ]
    for n in 61, 103:
        tables["scene"].append({"token": f"scene{n}", "name": f"scene-{n:04}"})
        tables["sample"].append({"token": f"sample{n}", "scene_token": f"scene{n}"})
        tables["ego_pose"].append({"token": f"ego{n}", "translation": [n, 0, 0], "rotation": [1, 0, 0, 0]})
        for token, sensor in (f"key{n}", "LIDAR_TOP"), (f"sweep{n}", "LIDAR_TOP"), (f"image{n}", "CAM_FRONT"):
            links = {
                "sample_token": f"sample{n}",
                "ego_pose_token": f"ego{n}",
                "calibrated_sensor_token": sensor,
            }
            row = {"timestamp": 15 * 10**14 + n, "filename": f"samples/{sensor}/{token}.pcd.bin"}
            tables["sample_data"].append(
                {"token": token, "is_key_frame": "sweep" not in token, **row, **links}
            )
        file = f"lidarseg/v1.0-mini/key{n}_lidarseg.bin"
        tables["lidarseg"].append({"token": f"key{n}", "sample_data_token": f"key{n}", "filename": file})
        put(root / file, IDS.astype("u1").tobytes())
        put(root / f"samples/LIDAR_TOP/key{n}.pcd.bin", np.pad(POINTS, ((0, 0), (0, 1))).tobytes())
    for name, rows in tables.items():
        put(root / f"v1.0-mini/{name}.json", json.dumps(rows))
    return root


def test_nuscenes_by_scene_with_poses(tmp_path):
    ranges = playlist([nuscenes(tmp_path)], SourceSettings(), Purpose())
    assert [scan.name for each in ranges for scan in each] == ["scene-0061/key61", "scene-0103/key103"]
    assert implied_label_classes(ranges, ClassSet.load()) == "nuscenes-as-semantickitti"
    (scan,) = opened(tmp_path / "v1.0-mini", sequences=(103,)).read()
    assert_is_the_scan(scan)
    assert np.allclose(scan.pose, pose(x=104, z=2, yaw=90))
    assert scan.points.stamp == 15 * 10**17 + 103_000
    put(tmp_path / "v1.0-mini/ego_pose.json", '[{"token": ')
    with pytest.raises(InputError, match=r"ego_pose\.json"):
        opened(tmp_path)


ONE_HOT = np.eye(20, dtype="f2")[[1, 9, 15]]
ARRAYS = {
    "ids": (IDS, 0),
    "softmax with unlabeled": (ONE_HOT, 2),
    "logits": (30 * ONE_HOT[:, 1:].astype("f8") - 4, 2),
    "ensemble": (np.stack([ONE_HOT] * 3), 4),
}


@pytest.mark.parametrize("place", ["", "08", "sequences/08/predictions"])
@pytest.mark.parametrize("kind", ["labels", *ARRAYS])
def test_saved_predictions_of_any_network(tmp_path, kind, place):
    file = put(tmp_path / "saved" / place / "000000.label", IDS.tobytes())
    array, more = ARRAYS.get(kind, (None, 0))
    if array is not None:
        np.save(file.with_suffix(".npy"), array)
        file.unlink()
    first, second = opened(sequence(tmp_path / "08"), SCORING, predictions=str(tmp_path / "saved")).read()
    assert first.points.field("label").tolist() == [10, 40, 70]
    assert len(first.points.fields) == 5 + more
    assert "prediction is missing" in second.reason


@pytest.mark.parametrize(
    ("options", "purpose", "cause"),
    [
        ({"points_topic": "/points"}, Purpose(), "not a bag"),
        ({"sequences": (0, 8)}, Purpose(), r"asks for \[8\]"),
        ({"predictions": "00/labels"}, Purpose(), "reads no predictions"),
        ({"labels": "00/labels"}, Purpose(labelled=False), "reads no labels"),
        ({"labels": "00/velodyne"}, Purpose(), "no .label files"),
        ({"labels": "00/labels"}, Purpose(), "given twice"),
        ({"predictions": "00/labels"}, SCORING, "given twice"),
        ({"predictions": "00/velodyne"}, SCORING, "no predictions for 00"),
        ({"predictions": "00/labels", "labels": "00/labels"}, SCORING, "no ground truth"),
        ({"predictions": "00/labels", "score": "model"}, SCORING, "no effect"),
        ({"score": "recorded"}, SCORING, "holds no predictions"),
    ],
)
def test_an_option_without_its_effect_is_refused(tmp_path, monkeypatch, options, purpose, cause):
    monkeypatch.chdir(tmp_path)
    sequence(tmp_path / "00"), sequence(tmp_path / "01")
    with pytest.raises(InputError, match=cause):
        playlist([tmp_path], SourceSettings(**options), purpose)
