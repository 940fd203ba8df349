"""Kernels that release the GIL, shared out among torch's own OpenMP threads.

Those spin for some milliseconds after each layer, so a second pool would have to fight them for the cores.
"""

import ctypes
from collections.abc import Callable

import torch

CHUNKS_A_THREAD = 8  # a thread that loses its core for a while then holds up little

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# GNU's, LLVM's and Intel's OpenMP all have this. Without one, the calling thread does all the work.
_on_each_thread = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", lambda *_: None)


def in_parallel(work: Callable[[slice], None], count: int) -> None:
    """Call `work` on slices that together cover `count` items."""
    threads, raised = torch.get_num_threads(), []
    size = count // (threads * CHUNKS_A_THREAD) + 1
    starts = iter(range(0, count, size))

    def drain(_: object) -> None:
        try:
            for start in starts:
                work(slice(start, start + size))
        except BaseException as error:  # ctypes would swallow it
            raised.append(error)

    _on_each_thread(_Task(drain), None, threads, 0)
    drain(None)  # whatever is left
    if raised:
        raise raised[0]
