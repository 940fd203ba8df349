"""How every CPU kernel is compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile on first use, cache on disk, and let other threads run meanwhile."""
    jit = partial(numba.njit, nogil=True, error_model="numpy")
    try:
        return cast(F, jit(cache=True)(function))
    except RuntimeError:  # neither the installation nor the home folder can be written
        return cast(F, jit()(function))
