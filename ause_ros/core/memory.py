"""Memory settings for processes that work through scans."""

import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """Have glibc reuse a scan's large arrays, and not hand them back and fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for size in 2**25, 2**28:  # older releases refuse the second
            mallopt(_MMAP_THRESHOLD, size)
        mallopt(_TRIM_THRESHOLD, 2**29)
        mallopt(_ARENA_MAX, 1)  # a thread's own arena is unmapped whenever it empties


def settle_heap() -> None:
    """After warm-up. A full collection of torch's and numba's objects would take longer than a scan."""
    gc.collect()
    gc.freeze()
