"""Bags as they come from real recorders: odd stamps, damage, leftovers, and TF."""

import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ause_ros import InputError
from ause_ros.core.scan import Scan
from ause_ros.core.stamps import stamp_name
from ause_ros.core.transforms import TransformTree
from ause_ros.sources import messages
from ause_ros.sources.bag_writer import BagWriter, LogClock, write_bag
from ause_ros.sources.messages import CLOUD, TF, TYPES, cloud_message, header_message, tf_message
from ause_ros.sources.playlist import playlist, require_labels
from ause_ros.sources.settings import Purpose, SourceSettings
from ause_ros.sources.storage import base
from ause_ros.sources.storage.mcap import Mcap
from tests.core.test_transforms import pose
from tests.scenes import noisy_pair
from tests.sources.test_sources import MODE, PLUGIN, assert_same, opened, ros2_bag, serialised

START, PERIOD = 1_700_000_000 * 10**9, 10**8


def scan(seed, stamp=None):
    _, labels = noisy_pair(seed, START + seed * PERIOD if stamp is None else stamp, size=500)
    return Scan("", labels.with_fields(intensity=np.abs(labels.field("z"))), labels)


def topics(scans):
    return [(topic, cloud) for s in scans for topic, cloud in (("/points", s.points), ("/labels", s.labels))]


SCANS = [scan(seed) for seed in range(4)]


def mcap_file(path, items, **options):
    """With a chunk for each message."""
    with path.open("wb") as file:
        writer = Writer(file, **{"chunk_size": 1, "compression": CompressionType.NONE, **options})
        writer.start("ros2")
        schema = writer.register_schema(CLOUD, "ros2msg", b"")
        channels = {topic: writer.register_channel(topic, "cdr", schema) for topic in dict(items)}
        for topic, cloud in items:
            writer.add_message(channels[topic], 0, serialised(cloud), 0)
        writer.finish()
    return path


@pytest.mark.parametrize(
    "options",
    [{"use_chunking": False}, {"index_types": IndexType.NONE}, {"compression": CompressionType.LZ4}],
)
def test_any_valid_mcap_is_whole(tmp_path, options):
    source = opened(mcap_file(tmp_path / "a.mcap", topics(SCANS), **options))
    assert_same(source.read(), SCANS)
    assert (source.warnings, source.topics) == ([], {"points": "/points", "labels": "/labels"})


def test_a_wrong_checksum_costs_only_its_chunk(tmp_path):
    file = mcap_file(tmp_path / "a.mcap", topics(SCANS))
    content = bytearray(file.read_bytes())
    content[content.index(serialised(SCANS[1].labels)) + 1000] ^= 1
    file.write_bytes(content)
    source = opened(file)
    first, damaged, *rest = source.read()
    assert_same([first, *rest], [SCANS[0], *SCANS[2:]])
    assert damaged.labels is None
    assert "checksum" in source.warnings[0]


@pytest.mark.parametrize("part", ["data", "summary"])
def test_the_checksums_outside_chunks_are_checked_too(tmp_path, part):
    file = mcap_file(tmp_path / "a.mcap", topics(SCANS), use_chunking=False, enable_data_crcs=True)
    assert opened(file).warnings == []
    content = bytearray(file.read_bytes())
    content[2000 if part == "data" else content.rindex(b"/labels") + 1] ^= 1
    file.write_bytes(content)
    assert "damaged" in opened(file).warnings[0]


def test_labels_in_any_order_are_read_in_linear_time(tmp_path, monkeypatch):
    scans, chunk, offsets = [scan(seed) for seed in range(40)], Mcap.chunk, []
    file = mcap_file(tmp_path / "a.mcap", topics(scans)[::2] + topics(scans)[::-2])
    monkeypatch.setattr(Mcap, "chunk", lambda self, offset: offsets.append(offset) or chunk(self, offset))
    assert_same(opened(file).read(), scans)
    assert len(offsets) <= 2 * 80 + 2  # each once for its stamp, and once for its points


def test_scans_under_one_stamp_keep_their_own_labels(tmp_path):
    scans = [scan(seed, 0) for seed in (0, 1, 2, 0)]
    found = list(opened(ros2_bag(tmp_path / "bag", topics(scans)[::2] + topics(scans)[::-2])).read())
    assert_same(found, scans)
    assert found[0].name == found[3].name == "0.000000000"
    assert len({s.name for s in found}) == 3


def test_rounded_stamps_pair_and_other_labels_are_counted(tmp_path):
    late = [
        replace(s.labels, stamp=s.labels.stamp + gap)
        for s, gap in zip(SCANS, (200, -200, 0, 5e7), strict=True)
    ]
    items = [*topics(SCANS)[::2], *(("/labels", replace(cloud, stamp=int(cloud.stamp))) for cloud in late)]
    source = opened(ros2_bag(tmp_path / "bag", items))
    assert [s.labels is not None for s in source.read()] == [True, True, True, False]
    assert source.surplus_labels() == {"unpaired_labels": 1}


def test_bags_that_share_label_files_count_a_stray_one_once(tmp_path):
    for s in SCANS:
        s.labels.field("label").tofile(tmp_path / f"{stamp_name(s.points.stamp)}.label")
    bags = [ros2_bag(tmp_path / f"bag{n}", [("/points", SCANS[n].points)]) for n in range(3)]
    ranges = playlist(bags, SourceSettings(labels=str(tmp_path)), Purpose())
    assert [each.source.surplus_labels() for each in ranges] == [{"unpaired_labels": 1}, {}, {}]


def test_the_metadata_decides_which_files_are_the_bag(tmp_path):
    bag = ros2_bag(tmp_path / "bag", topics(SCANS), PLUGIN.SQLITE3, MODE.FILE)
    (bag / "bag.db3").write_bytes(b"what `ros2 bag play` had unpacked when it was stopped")
    stranger = mcap_file(bag / "filtered.mcap", topics(SCANS))
    assert (len(opened(bag)), opened(bag).warnings) == (4, [])
    with pytest.raises(InputError, match="given twice"):
        playlist([bag, bag / "bag.db3.zstd"], SourceSettings(), Purpose())
    stranger.unlink()
    (bag / "metadata.yaml").write_text("rosbag2_bagfile_information: [")
    assert (len(opened(bag)), "metadata.yaml" in opened(bag).warnings[0]) == (4, True)


def test_a_link_to_a_file_without_a_suffix(tmp_path):
    for name in "a.mcap", "b.mcap":
        (tmp_path / name).symlink_to(mcap_file(tmp_path / "blob", topics(SCANS)))
    assert_same(opened(tmp_path / "a.mcap").read(), SCANS)
    with pytest.raises(InputError, match="given twice"):
        playlist([tmp_path / "a.mcap", tmp_path / "b.mcap"], SourceSettings(), Purpose())


def test_spare_bytes_after_a_message(tmp_path):
    padded = [(topic, serialised(cloud) + bytes(8)) for topic, cloud in topics(SCANS)]
    assert_same(opened(ros2_bag(tmp_path / "bag", padded)).read(), SCANS)


@pytest.mark.parametrize("says_its_size", [True, False])
def test_a_message_that_unpacks_beyond_the_limit(tmp_path, monkeypatch, says_its_size):
    monkeypatch.setattr(base, "MAX_UNPACKED", 2**20)
    bomb = zstandard.ZstdCompressor(write_content_size=says_its_size).compress(bytes(2**21))
    _, fault = opened(ros2_bag(tmp_path / "bag", [("/points", SCANS[0].points), ("/points", bomb)])).read()
    assert "limit of 1 MB" in fault.reason


def test_labels_that_cannot_be_decoded_are_reported_as_that(tmp_path):
    bag = ros2_bag(
        tmp_path / "bag", [("/points", SCANS[0].points), ("/gt", serialised(SCANS[0].labels)[:-900])]
    )
    with pytest.raises(InputError, match="/gt cannot be decoded"):
        require_labels(playlist([bag], SourceSettings(), Purpose()))


def test_a_topic_of_empty_clouds_is_no_damage(tmp_path):
    empty = replace(cloud_message(SCANS[0].points), width=0, row_step=0, data=np.zeros(0, np.uint8))
    bag = ros2_bag(tmp_path / "bag", [("/points", SCANS[0].points), ("/idle", messages.serialised(empty))])
    assert (opened(bag).topics, opened(bag).warnings) == ({"points": "/points"}, [])


def test_the_segmenters_output_is_not_truth_under_any_name(tmp_path):
    points, ids = SCANS[0].points, SCANS[0].labels.field("label")
    for name, kind, labelled in ("ours", np.uint16, False), ("pcl", np.uint32, True):
        coloured = points.with_fields(rgb=points.field("x"), label=ids.astype(kind))
        assert opened(ros2_bag(tmp_path / name, [("/points", points), ("/a", coloured)])).labelled == labelled


@pytest.mark.parametrize("marking", ["predictive_uncertainty", "label"])
def test_recorded_labels_alone_are_not_their_own_truth(tmp_path, marking):
    bag = ros2_bag(tmp_path / "bag", [("/net", SCANS[0].labels), ("/truth", SCANS[0].labels)])
    source = opened(bag, Purpose(scoring=True, uncertainty_field=marking), predictions_topic="/net")
    assert source.topics == {"predictions": "/net", "labels": "/truth"}


def test_a_bag_can_be_sent_to_a_worker_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sent = pickle.dumps(opened(ros2_bag(tmp_path / "bag", topics(SCANS)).relative_to(tmp_path)))
    monkeypatch.chdir("/")
    shutil.move(tmp_path / "bag", tmp_path / "away")
    source = pickle.loads(sent)  # needs no data yet
    shutil.move(tmp_path / "away", tmp_path / "bag")
    assert_same(source.read(2), SCANS[2:])


def odometry(stamp, x):
    def geometry(name, *values):
        return TYPES[f"geometry_msgs/msg/{name}"](*values)

    place = geometry("Pose", geometry("Point", x, 0.0, 0.0), geometry("Quaternion", 0.0, 0.0, 0.0, 1.0))
    twist = geometry("Twist", *[geometry("Vector3", 0.0, 0.0, 0.0)] * 2)
    return TYPES[messages.ODOMETRY](
        header_message(stamp, "odom"),
        "base_link",
        geometry("PoseWithCovariance", place, np.zeros(36)),
        geometry("TwistWithCovariance", twist, np.zeros(36)),
    )


@pytest.mark.parametrize("name", ["bag", "bag.mcap"])
@pytest.mark.parametrize("tf", [True, False])
def test_poses_come_from_tf_or_else_from_odometry(tmp_path, name, tf):
    mounts = [("footprint", "base_link", pose(z=0.5), None), ("footprint", "lidar", pose(x=1, z=2), None)]
    with BagWriter(tmp_path / name) as bag:
        bag.write_transforms(mounts, 0)
        for number in range(5):  # at 10 m/s, half a period before each scan
            stamp = START + number * PERIOD - PERIOD // 2
            bag.write("/odom", odometry(stamp, 99.0 if tf else number - 0.5), stamp)
            if tf:
                bag.write_transforms([("odom", "footprint", pose(x=number - 0.5, z=-0.5), stamp)], stamp)
        for s in SCANS:
            bag.write("/points", cloud_message(s.points), s.points.stamp)
    write_bag(opened(tmp_path / name).read(), tmp_path / f"copy-{name}")
    for path in name, f"copy-{name}":
        found = [s.pose for s in opened(tmp_path / path).read()]
        assert np.allclose(found, [pose(x=1 + number, z=1.5) for number in range(4)])


def test_tf_in_a_ros1_bag(tmp_path):
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    with rosbag1.Writer(tmp_path / "a.bag") as writer:
        moved = tf_message([("/world", "lidar", pose(y=7), START)])
        for topic, message in ("/tf", moved), ("/points", cloud_message(SCANS[0].points)):
            data = messages.STORE.cdr_to_ros1(messages.serialised(message), message.__msgtype__)
            writer.write(writer.add_connection(topic, message.__msgtype__, typestore=store), START, data)
    (found,) = opened(tmp_path / "a.bag").read()
    assert np.allclose(found.pose, pose(y=7))


def test_log_times_have_no_silence_and_never_go_back():
    stamps = [START, START + 5 * PERIOD, START + 10**13, 0, 0, 2 * PERIOD]
    assert [(time - START) // PERIOD for time in map(LogClock(), stamps)] == [0, 5, 6, 7, 8, 10]


def test_a_written_mcap_is_valid_and_latches_static_transforms(tmp_path):
    tree = TransformTree()
    tree.add("base_link", "lidar", pose(z=2))
    write_bag([replace(s, transforms=tree) for s in SCANS], tmp_path / "a.mcap")
    with (tmp_path / "a.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        channels = [channel for _, channel, _ in reader.iter_messages()]
        assert reader.get_header().profile == "ros2"
    assert [channel.topic for channel in channels] == ["/tf_static", *["/labels", "/points"] * 4]
    assert "durability: 1" in channels[0].metadata["offered_qos_profiles"]
