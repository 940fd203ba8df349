"""How numba kernels are compiled, and how machine code is kept on disk between starts."""

import hashlib
import logging
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])

_DIGEST = 32  # bytes of a SHA-256

log = logging.getLogger(__name__)


def compiled(function: F) -> F:
    """Compile on first use, cache on disk, and let other threads run meanwhile.

    A first start waits for the compiler. Each NumPy function that a kernel calls adds about 0.1 s to that,
    so kernels on the way to a first result are plain loops that fill arrays made by their caller.
    """
    kernel = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)  # type: ignore[call-overload]
    try:
        kernel._cache = _Cache(function)  # what cache=True would set
    except RuntimeError:  # neither the installation nor the home folder can be written
        kernel._cache.save_overload = lambda *_: _warn_once("no folder for it can be written")
    return cast(F, kernel)


def cached_code(key: str, compile_now: Callable[[], bytes]) -> bytes:
    """Machine code that `key` describes in full, from numba's cache folder if it lies there whole."""
    try:
        file = Path(_Cache(cached_code).cache_path, hashlib.sha256(key.encode()).hexdigest() + ".o")
    except RuntimeError:  # there is no such folder, which `compiled` reports
        return compile_now()
    with suppress(OSError):
        stored = file.read_bytes()
        if hashlib.sha256(code := stored[_DIGEST:]).digest() == stored[:_DIGEST]:
            return code
    code = compile_now()
    _guarded(file.write_bytes, hashlib.sha256(code).digest() + code)
    return code


class _Cache(FunctionCache):
    """numba's disk cache, which by itself watches only the kernel's own file and lets disk errors through.

    These hooks are private to numba. Tests fail if one of them stops working.
    """

    def _index_key(self, *arguments: Any) -> Any:
        frozen = "\n".join(_frozen_into(self._py_func, set()))
        return super()._index_key(*arguments), hashlib.sha256(frozen.encode()).hexdigest()

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except (OSError, EOFError, pickle.UnpicklingError):  # cut short, as by a power failure
            _guarded(self.flush)
            return None

    def save_overload(self, *arguments: Any) -> None:
        _guarded(super().save_overload, *arguments)


def _guarded(write: Callable[..., object], *arguments: Any) -> None:
    try:
        write(*arguments)
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        _warn_once(getattr(error, "strerror", None) or "it is damaged")


def _frozen_into(function: Any, seen: set[Any]) -> Iterator[str]:
    """The code and global constants that are compiled into `function`, and into the kernels it calls."""
    seen.add(function)
    codes = list(_nested(function.__code__))
    names = [name for code in codes for name in code.co_names]
    for code in codes:
        yield repr((code.co_code, code.co_names, [x for x in code.co_consts if _is_constant(x)]))
    values: list[Any] = [function.__globals__.get(name) for name in names]
    modules = [value for value in values if isinstance(value, ModuleType)]
    values += [vars(module).get(name) for module in modules for name in names]
    for value in values:
        if isinstance(value, np.ndarray):
            yield repr((value.dtype, value.tolist()))
        elif _is_constant(value):
            yield repr(value)
        elif is_jitted(value) and value.py_func not in seen:
            yield from _frozen_into(value.py_func, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _nested(inner)


def _is_constant(value: Any) -> bool:
    return isinstance(value, int | float | str | tuple | np.generic)


@cache
def _warn_once(reason: str) -> None:
    log.warning(
        "the cache of compiled kernels cannot be saved (%s), so every start takes some seconds longer: "
        "set NUMBA_CACHE_DIR to a folder that can be written",
        reason,
    )
