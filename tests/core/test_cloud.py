import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ause_ros import InputError
from ause_ros.core.cloud import DATATYPES, Cloud
from ause_ros.segmentation.intensity import SensorReader
from ause_ros.segmentation.sensor import Sensor
from tests.scenes import cloud_of, message_of

XYZ = {"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8)}
PLAIN = {**XYZ, "intensity": ("f4", 12)}
# Fields, point step, and the raw intensity that means 1.
DRIVERS = {
    "velodyne": ({**PLAIN, "ring": ("u2", 16), "time": ("f4", 18)}, 22, 255),
    "ouster": (
        {**XYZ, "intensity": ("f4", 16), "t": ("u4", 20), "reflectivity": ("u2", 24), "range": ("u4", 32)},
        48,
        65535,
    ),
    "ouster native": ({**XYZ, "signal": ("u2", 20), "reflectivity": ("u1", 22)}, 48, 255),
    "hesai": ({**PLAIN, "ring": ("u2", 16), "timestamp": ("f8", 18)}, 26, 255),
    "livox": ({**PLAIN, "tag": ("u1", 16), "line": ("u1", 17), "timestamp": ("f8", 18)}, 26, 255),
    "nebula": ({**XYZ, "intensity": ("u1", 12), "return_type": ("u1", 13), "channel": ("u2", 14)}, 32, 255),
    "gazebo": ({**XYZ, "intensity": ("f4", 16), "ring": ("u2", 24)}, 32, 1),
    "kitti2bag": ({**XYZ, "i": ("f4", 12)}, 16, 1),
    "semantickitti2bag": ({**PLAIN, "rgb": ("u4", 16), "label": ("u2", 20)}, 22, 1),
    "float64": ({"z": ("f8", 0), "y": ("f8", 8), "x": ("f8", 16), "intensity": ("u2", 24)}, 26, 65535),
}
LEVELS = np.arange(240) % 200
POINTS = np.column_stack([np.random.default_rng(0).uniform(-20, 20, (240, 3)), LEVELS / 255]).astype(
    np.float32
)
COLUMNS = dict(zip("xyz", POINTS.T, strict=False))


def test_every_driver_gives_the_same_points_even_in_one_run():
    read = SensorReader(Sensor())
    for layout, step, scale in DRIVERS.values():
        columns = {**COLUMNS, **dict.fromkeys(("intensity", "i", "reflectivity"), LEVELS * scale / 255)}
        for how in {}, {"height": 4, "padding": 7}, {"order": ">"}:
            assert np.array_equal(read(Cloud.from_message(message_of(columns, layout, step, **how))), POINTS)
            assert not read.warning


@given(
    st.permutations(list("xyzab")),
    st.lists(st.sampled_from(list(DATATYPES)), min_size=5, max_size=5),
    st.integers(0, 3),
    st.sampled_from([1, 2, 6]),
    st.integers(0, 9),
    st.sampled_from("<>"),
)
def test_any_layout_reads_back(names, kinds, gap, height, padding, order):
    layout = {name: (kind, at * (8 + gap)) for at, (name, kind) in enumerate(zip(names, kinds, strict=True))}
    columns = {name: np.arange(12) + ord(name) - 40 for name in names}
    cloud = Cloud.from_message(message_of(columns, layout, 5 * (8 + gap), height, padding, order))
    assert {name: column.tolist() for name, column in cloud.fields.items()} == {
        n: c.tolist() for n, c in columns.items()
    }
    assert (cloud.stamp, cloud.frame, cloud.height) == (3_000_000_004, "lidar", height)


@given(
    st.dictionaries(
        st.sampled_from(["height", "width", "point_step", "row_step", "offset", "datatype", "count"]),
        st.integers(0, 300) | st.integers(0, 2**32 - 1),
        min_size=1,
    ),
    st.integers(0, 4000),
)
def test_a_damaged_message_is_read_within_its_bytes_or_refused(damage, length):
    message = message_of(COLUMNS, PLAIN, 16, height=2)
    message.data = message.data[:length]
    for name, value in damage.items():
        setattr(message if hasattr(message, name) else message.fields[1], name, value)
    try:
        points = SensorReader(Sensor())(Cloud.from_message(message))
    except InputError:
        return
    assert len(points) == message.height * message.width <= len(message.data) // message.point_step


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"width": 0}, "empty"),
        ({"width": 241}, "3840 bytes"),
        ({"width": 6_000_000}, "over the limit of 5,000,000"),
        ({"point_step": 8}, "cannot hold z"),
        ({"fields": []}, "no field 'x'"),
    ],
)
def test_a_refusal_names_its_cause(damage, cause):
    message = message_of(COLUMNS, PLAIN, 16)
    vars(message).update(damage)
    with pytest.raises(InputError, match=cause):
        SensorReader(Sensor())(Cloud.from_message(message))


def test_records_are_aligned():
    records = cloud_of(POINTS, label=np.ones(240, np.uint16), confidence=POINTS[:, 3]).records()
    assert [offset for _, offset in records.dtype.fields.values()] == [0, 4, 8, 12, 16]


@pytest.mark.parametrize(("usual", "odd"), [(1, 200), (255, 0.9), (255, 4000), (65535, 100)])
def test_one_odd_scan_never_flips_the_scale(usual, odd):
    read = SensorReader(Sensor())
    for top in usual, odd, usual, usual, odd:
        read(cloud_of(POINTS, intensity=np.float32(top) * POINTS[:, 3]))
        assert read.scale == usual
        assert ("sensor.intensity_scale" in read.warning) == (top == odd)


@pytest.mark.parametrize(
    ("fields", "setting"),
    [
        ({}, "intensity_field"),
        ({"intensity": np.zeros(240)}, "intensity_field"),
        ({"intensity": LEVELS * 3.0}, "intensity_scale"),
    ],
)
def test_a_missing_or_unclear_intensity_names_the_setting(fields, setting):
    read = SensorReader(Sensor())
    read(cloud_of(POINTS, **fields))
    assert f"sensor.{setting}" in read.warning


def extra_field(message, name, offset, datatype):
    message.fields.append(type(message.fields[0])(name=name, offset=offset, datatype=datatype, count=1))


QUIRKS = {
    "row_step of 0": lambda message: setattr(message, "row_step", 0),
    "row_step of the whole cloud": lambda message: setattr(message, "row_step", len(message.data)),
    "is_bigendian by mistake": lambda message: setattr(message, "is_bigendian", True),
    "a field named twice": lambda message: extra_field(message, "x", 4, 7),
    "an unknown datatype": lambda message: extra_field(message, "flag", 0, 11),
    "a field beyond the point": lambda message: extra_field(message, "ring", 16, 4),
    "a count that is a size": lambda message: setattr(message.fields[0], "count", 4),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_what_rviz_draws_is_read(quirk):
    message = message_of(COLUMNS, PLAIN, 16, height=4)
    QUIRKS[quirk](message)
    assert np.array_equal(np.column_stack(Cloud.from_message(message).xyz()), POINTS[:, :3])
