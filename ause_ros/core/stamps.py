"""Stamps, which are whole nanoseconds everywhere but in names."""

from decimal import Decimal, InvalidOperation


def stamp_name(stamp: int) -> str:
    return f"{stamp // 10**9}.{stamp % 10**9:09}"


def named_stamp(name: str) -> int | None:
    """From seconds with a fraction after `.` or `_`, or from whole nanoseconds."""
    try:
        return int(name) if name.isdecimal() else int(Decimal(name.replace("_", ".")).scaleb(9))
    except (InvalidOperation, ValueError, OverflowError):
        return None
