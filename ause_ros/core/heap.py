"""Flat memory for work that keeps a little of every scan."""

import ctypes
import platform

EVERY = 128  # scans; the pages must be faulted in again after each trim
_GLIBC = platform.libc_ver()[0] == "glibc"


def trim_heap(scan: int) -> None:
    """Give glibc's free pages back to the system, after every `EVERY` scans by their number.

    A small array that is kept splits the hole that a scan's large one left, so the next scan's no longer
    fits there. Without this, a survey grows by a megabyte a scan. It changes no setting of the allocator.
    """
    if _GLIBC and scan % EVERY == EVERY - 1:
        ctypes.CDLL(None).malloc_trim(0)
