"""`ause convert` and `ause segment`."""

from dataclasses import replace

import numpy as np

from ause_ros.core.model_file import Promise
from ause_ros.sources.settings import Purpose
from tests.scenes import write_sequence
from tests.sources.test_bags import SCANS
from tests.sources.test_folders import put, sequence
from tests.sources.test_sources import assert_same, opened, ros2_bag


def test_convert_keeps_labels_of_another_name(ause, tmp_path):
    tagged = [replace(s.points, fields={**s.points.fields, "ObjTag": s.labels.field("label")}) for s in SCANS]
    bag = ros2_bag(tmp_path / "bag", [("/semantic_lidar", cloud) for cloud in tagged])
    assert ause("convert", bag, tmp_path / "typo.mcap", "--fields.truth", "objtag")[0] == 2
    assert ause("convert", bag, tmp_path / "copy.mcap", "--fields.truth", "ObjTag")[0] == 0
    assert (tmp_path / "copy.mcap").read_bytes().startswith(b"\x89MCAP")
    assert_same(opened(tmp_path / "copy.mcap").read(), SCANS)


def test_convert_keeps_the_poses_of_several_sequences_apart(ause, tmp_path):
    for name in "00", "01":
        put(
            sequence(tmp_path / "root" / name) / "poses.txt",
            "1 0 0 0 0 1 0 0 0 0 1 0\n1 0 0 2 0 1 0 0 0 0 1 0",
        )
    assert ause("convert", tmp_path / "root", tmp_path / "bag")[0] == 0
    assert [scan.pose[0, 3] for scan in opened(tmp_path / "bag").read()] == [0, 2, 10_000, 10_002]


def test_convert_leaves_no_bag_when_nothing_can_be_read(ause, tmp_path):
    put(tmp_path / "drive/velodyne/0.bin", b"123")
    for name in "bag", "bag.mcap":
        code, printed = ause("convert", tmp_path / "drive", tmp_path / name)
        assert (code, "0.bin has 3 bytes" in printed) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["drive"]


def test_segment_never_mixes_two_runs_and_resumes_after_a_kill(ause, street, tmp_path):
    def segment(source, *options):
        return ause("segment", source, "--out", tmp_path / "out", "--mc-samples", 2, *options)

    monday, tuesday, other = (
        write_sequence([scan], tmp_path / name)
        for scan, name in zip(street, ("a/drive", "b/drive", "c"), strict=False)
    )
    assert segment(monday)[0] == 0
    (file,) = (tmp_path / "out").rglob("*.label")
    before, draft = file.read_bytes(), put(file.with_name(".4242.000001.label"), b"half")
    for attempt, cause in (
        ((tuesday,), "another source"),
        ((monday, "--seed", 1), "seed"),
        ((other, "--seed", 1), "seed"),
    ):
        code, printed = segment(*attempt)
        assert (code, cause in printed) == (2, True), printed
    assert (segment(monday)[0], file.read_bytes(), draft.exists()) == (0, before, False)
    source = opened(monday, Purpose(scoring=True), predictions=str(tmp_path / "out"))
    assert source.segmenter["mc_samples"] == 2
    assert np.array_equal(next(source.read()).points.field("label"), np.frombuffer(before, "<u4"))


def test_segment_writes_each_different_scan_of_a_bag_once(ause, street, tmp_path):
    bag = ros2_bag(tmp_path / "bag", [("/points", replace(street[n].points, stamp=0)) for n in (0, 1, 0)])
    code, printed = ause("segment", bag, "--out", tmp_path, "--mc-samples", 2)
    assert (code, "wrote 2 of 3 scans" in printed) == (0, True)
    scans = opened(bag, Purpose(labelled=False, scoring=True), predictions=str(tmp_path)).read()
    assert [len(scan.points.field("confidence")) for scan in scans] == [
        len(street[n].points) for n in (0, 1, 0)
    ]


def test_segment_saves_what_a_calibrated_model_trusts_and_its_promise(ause, segmenter, street, tmp_path):
    replace(segmenter.model, promise=Promise(0.9, {"road": 1.0})).save(tmp_path / "m.safetensors")
    drive = write_sequence(street[:1], tmp_path / "drive")
    code, printed = ause(
        "segment", drive, "--model", tmp_path / "m.safetensors", "--out", tmp_path, "--mc-samples", 2
    )
    assert (code, "sensor of drive: " in printed) == (0, True)
    source = opened(drive, Purpose(scoring=True), predictions=str(tmp_path))
    points = next(source.read()).points
    assert source.segmenter["promise"] == 0.9
    assert set(points.field("label")[points.field("trusted") == 1]) == {40}
