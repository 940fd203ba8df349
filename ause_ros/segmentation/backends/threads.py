"""Kernels that release the GIL, shared out among torch's own OpenMP threads.

Those threads spin for some milliseconds after each layer, so a second pool would compete with them.
"""

import ctypes
import os
from collections.abc import Callable

import torch

CHUNKS_PER_THREAD = 4  # so that a thread that loses its core for a while delays little

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# Not part of torch's interface, but GNU's, LLVM's and Intel's OpenMP all have it. A test checks that.
_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)

# A forked child has none of the pool's threads, and OpenMP would wait for them for ever.
os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def on_each_thread(function: int, argument: int, threads: int) -> None:
    """Call the C function at the address `function` on up to `threads` threads at once."""
    if _parallel is None or threads == 1:
        _Task(function)(argument)
    else:
        _parallel(ctypes.c_void_p(function), ctypes.c_void_p(argument), threads, 0)


def in_parallel(work: Callable[[slice], None], count: int) -> None:
    """Call `work` on slices that together cover `count` items."""
    threads, raised = torch.get_num_threads(), []
    size = count // (threads * CHUNKS_PER_THREAD) + 1
    starts = iter(range(0, count, size))

    @_Task
    def drain(_: object) -> None:
        try:
            for start in starts:
                work(slice(start, start + size))
        except BaseException as error:  # ctypes would swallow it
            raised.append(error)

    on_each_thread(ctypes.c_void_p.from_buffer(drain).value or 0, 0, threads)
    if raised:
        raise raised[0]
