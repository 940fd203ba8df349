"""Reuse of large arrays from scan to scan. Fresh memory costs a page fault for every 4 kB."""

import ctypes
import gc
import math
import platform
import threading
import weakref

import numpy as np

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_CACHE_LINE = 64  # bytes


class Buffers:
    """float32 arrays whose memory comes back for reuse once nothing refers to it. Thread-safe.

    It keeps about as much memory as was ever in use at once, and changes nothing in the allocator.
    """

    def __init__(self) -> None:
        self._threads = threading.local()

    def empty(self, *shape: int) -> np.ndarray:
        """Like `np.empty`, and aligned to a cache line."""
        free, size = vars(self._threads).setdefault("free", []), math.prod(shape)
        fitting = [(len(block), -place) for place, block in enumerate(free) if len(block) >= size]
        if fitting:  # the smallest; among equals the last one used, which may still be in a cache
            block = free.pop(-min(fitting)[1])
        else:
            if free:  # outgrown
                free.pop(max(range(len(free)), key=lambda place: len(free[place])))
            block = _aligned_empty(size)
        # NumPy's views of this array refer to it, and not to `block`, so it lives as long as any of them.
        array = np.frombuffer(block.data, np.float32, size)
        weakref.finalize(array, free.append, block).atexit = False
        return array.reshape(shape)


BUFFERS = Buffers()


def aligned(values: np.ndarray) -> np.ndarray:
    """A contiguous float32 copy that starts on a cache line, so that no vector straddles two."""
    copy = _aligned_empty(values.size).reshape(values.shape)
    copy[...] = values
    return copy


def _aligned_empty(size: int) -> np.ndarray:
    memory = np.empty(size + _CACHE_LINE // 4, np.float32)
    skip = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[skip : skip + size]


def keep_freed_memory() -> None:
    """Make glibc keep freed memory for reuse. It changes the whole process, so only entry points call it."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for size in 2**25, 2**28:  # older releases refuse the second
            mallopt(_MMAP_THRESHOLD, size)
        mallopt(_TRIM_THRESHOLD, 2**29)
        mallopt(_ARENA_MAX, 1)  # a thread's own arena is unmapped whenever it empties


def settle_heap() -> None:
    """Call after warm-up. Garbage collections then skip torch's objects, and stay shorter than a scan."""
    gc.collect()
    gc.freeze()
