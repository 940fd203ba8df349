"""An allocator setting for processes that work through scans."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Have glibc reuse a scan's large arrays, and not hand them back and fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for size in 2**25, 2**27:  # older releases refuse the second
            mallopt(_MMAP_THRESHOLD, size)
        mallopt(_TRIM_THRESHOLD, 2**28)
