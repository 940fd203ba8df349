"""Point clouds as named columns, and the PointCloud2 bytes that carry them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ause_ros.core.errors import InputError

MAX_POINTS = 5_000_000
MAX_RANGE = 10_000.0  # m; anything further is a driver's way to say "no return"
XYZ = ("x", "y", "z")
INTENSITY_FIELDS = ("intensity", "i", "reflectivity", "signal")  # what drivers call it
INSTANCE_FIELDS = ("instance", "ObjIdx")  # without one, the instance is a label's upper 16 bits
# PointField's datatypes. PCL adds the last two.
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8, "i8": 9, "u8": 10}
_TYPES = {number: np.dtype(kind) for kind, number in DATATYPES.items()}


@dataclass(frozen=True)
class Cloud:
    """N points, with one array for each field."""

    fields: Mapping[str, np.ndarray]  # each (N,), often a view into a message
    stamp: int = 0  # ns
    frame: str = ""
    height: int = 1  # rows of an organised cloud

    @classmethod
    def from_message(cls, message: Any) -> "Cloud":
        """View a PointCloud2, from rclpy or from a bag, without copying where its layout allows."""
        height, width, step = message.height, message.width, message.point_step
        check_size(height * width)
        data = np.frombuffer(message.data, np.uint8)
        # Many publishers leave row_step wrong, which RViz never notices. It counts only with padding.
        padded = height > 1 and len(data) > height * width * step
        row_step = max(message.row_step, width * step) if padded else width * step
        if len(data) < (height - 1) * row_step + width * step:
            raise InputError(
                f"malformed cloud: {len(data)} bytes in rows of {row_step} cannot hold "
                f"{height} x {width} points of {step} bytes"
            )
        types, layout = _layout(message)
        records: np.ndarray = np.ndarray((height, width), layout, data, strides=(row_step, step))
        fields = {name: records[name].reshape(-1).view(kind) for name, kind in types.items()}
        if message.is_bigendian:
            fields = _from_big_endian(fields)
        header = message.header
        return cls(fields, nanoseconds(header.stamp), header.frame_id, height)

    def __len__(self) -> int:
        return len(self.field("x"))

    def field(self, name: str, setting: str = "") -> np.ndarray:
        """The column of that name. If there is none, the error tells the user to change `setting`."""
        if name not in self.fields:
            cure = f": set {setting}" if setting else ""
            raise InputError(f"the cloud has no field {name!r}, only {', '.join(self.fields)}{cure}")
        return self.fields[name]

    def xyz(self) -> list[np.ndarray]:
        """Three float32 columns."""
        with np.errstate(over="ignore", invalid="ignore"):
            return [self.field(axis).astype(np.float32, copy=False) for axis in XYZ]

    def with_fields(self, **fields: np.ndarray) -> "Cloud":
        """The same points with other fields beside x, y and z."""
        return replace(self, fields={**dict(zip(XYZ, self.xyz(), strict=True)), **fields})

    def only_labels(self, field: str) -> "Cloud":
        """x, y and z with the labels in `field`, and with their instances if these have a field."""
        instances = {name: self.fields[name] for name in INSTANCE_FIELDS if name in self.fields}
        return self.with_fields(**{**instances, field: self.field(field, "fields.truth")})

    def compact(self) -> "Cloud":
        """A copy that does not keep its message alive."""
        return replace(self, fields={name: column.copy() for name, column in self.fields.items()})

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.fields.values())

    def records(self) -> np.ndarray:
        """A structured array with one aligned, little-endian record for each point."""
        layout = [(name, column.dtype.newbyteorder("<")) for name, column in self.fields.items()]
        records = np.zeros(len(self), np.dtype(layout, align=True))
        for name, column in self.fields.items():
            records[name] = column
        return records


def check_size(points: int) -> None:
    """Refuse a cloud that is empty or absurdly large."""
    if points <= 0:
        raise InputError("the cloud is empty")
    if points > MAX_POINTS:
        raise InputError(f"the cloud has {points:,} points, over the limit of {MAX_POINTS:,}")


def are_coordinates(values: np.ndarray) -> bool:
    """False for the absurdly large and small floats that come from reading bytes as the wrong type."""
    with np.errstate(invalid="ignore"):
        size = np.abs(values[:: max(len(values) // 1000, 1)])
        absurd = ((size > 0) & (size < 1e-18)) | ((size > 1e15) & (size < 1e37))
    return bool(absurd.mean() < 0.1)


def nanoseconds(stamp: Any) -> int:
    """A ROS time as a stamp."""
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def message_layout(records: np.ndarray, height: int, point_field: type) -> dict[str, Any]:
    """What a PointCloud2 says about `records`, apart from its header and data."""
    assert records.dtype.fields
    fields = [
        point_field(name=name, offset=offset, datatype=DATATYPES[kind.str[1:]], count=1)
        for name, (kind, offset, *_) in records.dtype.fields.items()
    ]
    width, step = len(records) // height, records.itemsize
    return {
        "height": height,
        "width": width,
        "fields": fields,
        "is_bigendian": False,
        "point_step": step,
        "row_step": width * step,
        "is_dense": False,
    }


@cache
def _dtype_from_fields() -> Any:
    try:
        from sensor_msgs_py.point_cloud2 import dtype_from_fields
    except ImportError:  # no ROS installation: take its port
        from pointcloud2 import dtype_from_fields
    return dtype_from_fields


def _layout(message: Any) -> tuple[dict[str, np.dtype], np.dtype]:
    """The type of each usable field, and a record type with the same sizes at the fields' offsets."""
    fields: dict[str, Any] = {}
    for field in message.fields:
        fits = (
            field.datatype in _TYPES and field.offset + _TYPES[field.datatype].itemsize <= message.point_step
        )
        if field.name in XYZ and not fits:
            raise InputError(
                f"malformed cloud: a point of {message.point_step} bytes cannot hold "
                f"{field.name} (type {field.datatype} at {field.offset})"
            )
        if fits and field.name not in ("", "_"):  # drivers describe padding as "_"
            fields.setdefault(field.name, field)
    # The library knows no 64-bit integers, so they go in as float64. Of an array, the first value is
    # taken, as RViz does. Hand-made publishers often leave `count` at 0.
    plain = [
        type(field)(name=name, offset=field.offset, datatype=min(field.datatype, DATATYPES["f8"]), count=1)
        for name, field in fields.items()
    ]
    try:
        layout = np.dtype(_dtype_from_fields()(plain, message.point_step))
    except (AssertionError, TypeError, ValueError) as error:
        raise InputError(f"malformed cloud: points of {message.point_step} bytes ({error})") from error
    return {name: _TYPES[field.datatype] for name, field in fields.items()}, layout


def _from_big_endian(fields: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """RViz ignores `is_bigendian`, so some publishers set it by mistake. Their bytes stay as they are."""
    x = fields.get("x")
    mistaken = x is not None and are_coordinates(x) and not are_coordinates(x.byteswap())
    return fields if mistaken else {name: column.byteswap() for name, column in fields.items()}
