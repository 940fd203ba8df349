import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from ause_ros import InputError
from ause_ros.core.scan import Fault, Scan
from ause_ros.core.stamps import stamp_name
from ause_ros.sources import messages
from ause_ros.sources.bag_writer import write_bag
from ause_ros.sources.messages import CLOUD
from ause_ros.sources.registry import open_sources
from ause_ros.sources.settings import Purpose, SourceSettings
from tests.scenes import cloud_of, noisy_pair, write_sequence

STORE = get_typestore(Stores.ROS2_JAZZY)
MODE, PLUGIN = rosbag2.CompressionMode, rosbag2.StoragePlugin


def serialised(cloud):
    return messages.serialised(messages.cloud_message(cloud))


def scan(number):
    _, labels = noisy_pair(number, 10**18 + number * 10**8, size=60_000)
    return Scan(f"{number:06}", labels.with_fields(intensity=np.abs(labels.field("z")) / 30), labels)


SCANS = [scan(number) for number in range(6)]
MESSAGES = [(topic, cloud) for s in SCANS for topic, cloud in (("/points", s.points), ("/labels", s.labels))]


def ros2_bag(path, messages=MESSAGES, plugin=PLUGIN.MCAP, mode=MODE.NONE):
    writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
    writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        topics = {topic: writer.add_connection(topic, CLOUD, typestore=STORE) for topic in dict(messages)}
        for time, (topic, cloud) in enumerate(messages):
            writer.write(topics[topic], time, cloud if isinstance(cloud, bytes) else serialised(cloud))
    return path


def ros1_bag(path, compression=None):
    store, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path.with_suffix(".bag"))
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        topics = {topic: writer.add_connection(topic, CLOUD, typestore=store) for topic in dict(MESSAGES)}
        for time, (topic, cloud) in enumerate(MESSAGES):
            writer.write(topics[topic], time, STORE.cdr_to_ros1(serialised(cloud), CLOUD))
    return writer.path


def humble_bag(path):
    """Schema 3: no type definitions, and no hashes."""
    file = ros2_bag(path, plugin=PLUGIN.SQLITE3) / "bag.db3"
    with closing(sqlite3.connect(file)) as database:
        database.executescript(
            "DROP TABLE message_definitions;"
            "ALTER TABLE topics DROP type_description_hash;"
            "UPDATE schema SET schema_version = 3;"
        )
    return file


def split_bag(path):
    path.mkdir()
    for number, first in (2, 0), (9, 5), (10, 8):
        part = ros2_bag(path.with_name(f"part{number}"), MESSAGES[first : {2: 5, 9: 8, 10: None}[number]])
        shutil.move(next(part.glob("*.mcap")), path / f"bag_{number}.mcap")
    return path


def ours(path):
    write_bag(SCANS, path)
    return path


BAGS = {
    "mcap folder": ros2_bag,
    "mcap file": lambda path: ros2_bag(path) / "bag.mcap",
    "mcap, chunks compressed": lambda path: ros2_bag(path, mode=MODE.STORAGE) / "bag.mcap",
    "sqlite3, messages compressed": lambda path: ros2_bag(path, plugin=PLUGIN.SQLITE3, mode=MODE.MESSAGE),
    "sqlite3, file compressed": lambda path: ros2_bag(path, plugin=PLUGIN.SQLITE3, mode=MODE.FILE),
    "humble": humble_bag,
    "split": split_bag,
    "ros1": ros1_bag,
    "ros1 lz4": lambda path: ros1_bag(path, "LZ4"),
    "converted": ours,
    "converted to mcap": lambda path: ours(path.with_suffix(".mcap")),
    "labels first and reversed": lambda path: ros2_bag(path, MESSAGES[::-2] + MESSAGES[::2]),
}


def opened(path, purpose=None, **settings):
    (source,) = open_sources(path, SourceSettings(**settings), purpose or Purpose())
    return source


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert np.array_equal(a.points.field("intensity"), b.points.field("intensity"))
        assert np.array_equal(a.labels.field("label"), b.labels.field("label"))


@pytest.mark.parametrize("kind", BAGS)
def test_every_kind_of_bag_gives_the_same_scans(tmp_path, kind):
    source = opened(BAGS[kind](tmp_path / "bag"))
    assert_same(source.read(), SCANS)
    assert_same(source.read(3, 5), SCANS[3:5])
    assert (len(source), source.warnings) == (6, [])


@pytest.mark.parametrize("kind", ["mcap file", "mcap, chunks compressed", "humble", "ros1", "ros1 lz4"])
def test_a_truncated_bag_gives_what_can_be_read(tmp_path, kind):
    file = BAGS[kind](tmp_path / "bag")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    source = opened(file)
    assert_same(source.read(0, 3), SCANS[:3])
    assert len(source) in (3, 4)
    assert "cut short" in source.warnings[0]


def test_a_corrupt_message_costs_one_scan(tmp_path):
    items = list(
        opened(
            ros2_bag(tmp_path / "bag", [*MESSAGES[:2], ("/points", b"\0\1\0\0junk"), *MESSAGES[3:]])
        ).read()
    )
    assert [isinstance(item, Fault) for item in items] == [False, True, False, False, False, False]
    assert items[1].name == "message 1 of /points"


def test_labels_in_the_cloud(tmp_path):
    both = [("/cloud", replace(s.points, fields={**s.points.fields, **s.labels.fields})) for s in SCANS]
    assert_same(opened(ros2_bag(tmp_path / "bag", both)).read(), SCANS)


def test_keyframes_in_a_folder_named_by_stamp(tmp_path):
    for name, s in ((str(SCANS[1].points.stamp), SCANS[1]), (stamp_name(SCANS[4].points.stamp), SCANS[4])):
        s.labels.field("label").tofile(tmp_path / f"{name}.label")
    scans = list(opened(ros2_bag(tmp_path / "bag", MESSAGES[::2]), labels=str(tmp_path)).read())
    assert_same([s for s in scans if s.labels is not None], [SCANS[1], SCANS[4]])
    assert len(scans) == 6


def test_several_candidates_are_listed(tmp_path):
    bag = ros2_bag(tmp_path / "bag", [*MESSAGES, ("/rear", SCANS[0].points)])
    with pytest.raises(InputError, match="--points-topic one of /points, /rear"):
        opened(bag)
    assert len(opened(bag, points_topic="rear")) == 1


def test_the_user_chooses_between_raw_points_and_predictions(tmp_path):
    predictions, _ = noisy_pair(0, SCANS[0].points.stamp)
    semantic = predictions.with_fields(rgb=predictions.field("confidence"), label=predictions.field("label"))
    bag = ros2_bag(tmp_path / "bag", [*MESSAGES, ("/s/uncertainty", predictions), ("/s/semantic", semantic)])
    with pytest.raises(InputError, match="--score model or --score recorded"):
        opened(bag, Purpose(scoring=True))
    assert_same(opened(bag, Purpose(scoring=True), score="model").read(), SCANS)
    (recorded,) = opened(bag, Purpose(scoring=True), score="recorded").read()
    assert np.array_equal(recorded.points.field("confidence"), predictions.field("confidence"))


def test_a_real_mcap_with_ros1_encoding(data):
    scans = list(opened(data / "sensors/ouster_ros1_profile.mcap").read())
    assert len(scans) == 2
    assert (
        1
        < np.nanmedian(np.linalg.norm(scans[0].points.xyz(), axis=0)[scans[0].points.field("range") > 0])
        < 50
    )


def test_a_real_cloud_with_an_unaligned_step(data, tmp_path):
    (found,) = opened(
        ros2_bag(tmp_path / "bag", [("/p", (data / "sensors/pointcloud2_step26.cdr").read_bytes())])
    ).read()
    assert len(found.points) == 64_000
    assert found.points.field("intensity").max() <= 255


def test_a_sequence_with_gaps_and_faults(tmp_path):
    folder = write_sequence([SCANS[0], SCANS[2], SCANS[3], SCANS[5]], tmp_path / "sequences/03")
    (folder / "labels/000002.label").write_bytes(b"1234")
    (folder / "labels/000003.label").unlink()
    first, short, unlabelled, last = opened(tmp_path).read()
    assert last.points.stamp - first.points.stamp == 5 * 10**8
    assert "000002.label has 4 bytes, but 60000 points need 240000" in short.reason
    assert unlabelled.labels is None
    (folder / "times.txt").write_text("".join(f"{n * 0.25:e}\r\n" for n in range(6)), "utf-8-sig")
    first, *_, last = opened(folder).read()
    assert last.points.stamp - first.points.stamp == 1_250_000_000


def test_what_is_no_source_is_named(tmp_path):
    for path, cause in (tmp_path / "none", "no such path"), (tmp_path, "neither"):
        with pytest.raises(InputError, match=cause):
            opened(path)
    (tmp_path / "junk.mcap").write_bytes(b"junk")
    with pytest.raises(InputError, match="no PointCloud2 messages"):
        opened(tmp_path / "junk.mcap")


def test_a_bag_is_never_overwritten(tmp_path):
    with pytest.raises(InputError, match="never overwritten"):
        write_bag([Scan("0", cloud_of([[1, 2, 3]]), None)], tmp_path)
