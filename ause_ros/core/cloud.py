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
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}  # PointField's


@dataclass(frozen=True)
class Cloud:
    fields: Mapping[str, np.ndarray]  # each (N,), often a view into a message
    stamp: int = 0  # ns
    frame: str = ""
    height: int = 1  # rows of an organised cloud

    @classmethod
    def from_message(cls, message: Any) -> "Cloud":
        """View a PointCloud2, from rclpy or from a bag, through its own strides."""
        height, width, step = message.height, message.width, message.point_step
        check_size(height * width)
        row_step = message.row_step if height > 1 else width * step
        data = np.frombuffer(message.data, np.uint8)
        if row_step < width * step or len(data) < (height - 1) * row_step + width * step:
            raise InputError(
                f"malformed cloud: {len(data)} bytes in rows of {row_step} cannot hold "
                f"{height} x {width} points of {step} bytes"
            )
        layout = _layout(message).newbyteorder(">" if message.is_bigendian else "<")
        records: np.ndarray = np.ndarray((height, width), layout, data, strides=(row_step, step))
        fields = {
            name: records[name].reshape(-1).astype(layout[name].newbyteorder("="), copy=False)
            for name in layout.names or ()
        }
        header = message.header
        return cls(fields, nanoseconds(header.stamp), header.frame_id, height)

    def __len__(self) -> int:
        return len(self.field("x"))

    def field(self, name: str, setting: str = "") -> np.ndarray:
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

    def compact(self) -> "Cloud":
        """A copy that does not keep its message alive."""
        return replace(self, fields={name: column.copy() for name, column in self.fields.items()})

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.fields.values())

    def records(self) -> np.ndarray:
        """One aligned little-endian record a point."""
        layout = [(name, column.dtype.newbyteorder("<")) for name, column in self.fields.items()]
        records = np.zeros(len(self), np.dtype(layout, align=True))
        for name, column in self.fields.items():
            records[name] = column
        return records


def check_size(points: int) -> None:
    if not points:
        raise InputError("the cloud is empty")
    if points > MAX_POINTS:
        raise InputError(f"the cloud has {points:,} points, over the limit of {MAX_POINTS:,}")


def nanoseconds(stamp: Any) -> int:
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


def _layout(message: Any) -> np.dtype:
    dtype_from_fields = _dtype_from_fields()
    # Drivers describe padding as repeated "_" fields, and no field of ours is an array.
    fields = [field for field in message.fields if field.name != "_" and field.count <= 1]
    fields = [field if field.count else _counted(field) for field in fields]
    try:
        return np.dtype(dtype_from_fields(fields, message.point_step))
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        described = ", ".join(f"{f.name} (type {f.datatype} at {f.offset})" for f in fields)
        raise InputError(
            f"malformed cloud: a point of {message.point_step} bytes cannot hold {described}"
        ) from error


def _counted(field: Any) -> Any:
    """Hand-made publishers often leave `count` at 0."""
    return type(field)(name=field.name, offset=field.offset, datatype=field.datatype, count=1)
