"""Stamps are whole nanoseconds everywhere, except in the names of scans and files."""

from decimal import Decimal, DecimalException

LAST_STAMP = 2**31 * 10**9 - 1  # that a ROS message can hold
# For scans that come without stamps:
EPOCH = 10**18  # the first one, since ROS tools read a stamp of 0 as "the latest"
PERIOD = 10**8  # from one to the next


def stamp_name(stamp: int) -> str:
    """Seconds with nine decimals."""
    return f"{stamp // 10**9}.{stamp % 10**9:09}"


def variant_name(stamp: int, points_digest: int) -> str:
    """For a scan whose stamp an earlier scan with other points has too."""
    return f"{stamp_name(stamp)}-{points_digest % 2**32:08x}"


def named_stamp(name: str) -> int | None:
    """The stamp in a name: seconds with a fraction after `.` or `_`, or whole nanoseconds."""
    try:
        stamp = int(name) if name.isdecimal() else int(Decimal(name.replace("_", ".")).scaleb(9).min(2**63))
    except (DecimalException, ValueError, OverflowError):
        return None
    return stamp if 0 <= stamp <= LAST_STAMP else None


def unix_stamp(time: Decimal) -> int | None:
    """A Unix time since 1973, in seconds, milliseconds, microseconds or nanoseconds. Otherwise None."""
    for digits in (9, 6, 3, 0):
        if time.is_finite() and Decimal(10**17).scaleb(-digits) <= time <= Decimal(LAST_STAMP).scaleb(
            -digits
        ):
            return int(time.scaleb(digits))
    return None
