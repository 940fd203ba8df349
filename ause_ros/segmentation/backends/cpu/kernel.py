"""Compiles a function that is written in `simd`'s language, and runs it on all of torch's threads."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import torch
from llvmlite import ir

from ause_ros.core.jit import cached_code
from ause_ros.core.memory import BUFFERS
from ause_ros.segmentation.backends.cpu.functions import smaller
from ause_ros.segmentation.backends.cpu.simd import (
    CACHE_LINE,
    INSTRUCTIONS,
    INTEGER,
    Pointer,
    Value,
    builder,
    loop,
)
from ause_ros.segmentation.backends.threads import on_each_thread

_ITEMS = {"float32": ir.FloatType(), "int64": INTEGER}
_SHARES = 24  # runs of consecutive items for each thread, so that all threads finish at about the same time
_GAP = 8192  # floats between two threads' scratch, or one core's prefetcher takes the other's cache lines
_NEXT_ITEM, _NEXT_THREAD, _FIRST_ARGUMENT = 0, 1, 8  # places in the block that the threads share


class Kernel:
    """A decorator for `function(item, scratch, *arguments, **constants)`, which does one item of work.

    Arguments are integers, contiguous arrays and named tuples of those. The function sees them as
    `Value` and `Pointer`. It is compiled on first use, for each set of constants and array types.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self._lock = function, threading.Lock()
        self._engines: dict[object, Any] = {}

    def __call__(self, items: int, scratch: int, *arguments: Any, **constants: Any) -> None:
        """Do all `items`. Each thread gets `scratch` floats of its own."""
        threads = max(min(torch.get_num_threads(), items), 1)
        room = BUFFERS.empty(threads, scratch + -scratch % CACHE_LINE + _GAP)
        arguments = (items, items // (threads * _SHARES) + 1, room, room.shape[1], *arguments)
        leaves = list(_leaves(arguments))
        key = *(getattr(leaf, "dtype", None) for leaf in leaves), *constants.items()
        with self._lock:
            if key not in self._engines:
                self._engines[key] = _compiled(self._module(arguments, constants))
        block = np.array([0] * _FIRST_ARGUMENT + [_word(leaf) for leaf in leaves], np.int64)
        on_each_thread(self._engines[key][1], block.ctypes.data, threads)

    def _module(self, arguments: tuple[Any, ...], constants: dict[str, Any]) -> ir.Module:
        """Its function `run(block)` takes items from the shared counter until none is left."""
        module = ir.Module(self._function.__name__)
        run = ir.Function(module, ir.FunctionType(ir.VoidType(), [INTEGER.as_pointer()]), "run")
        start, test, body, end = (run.append_basic_block() for _ in range(4))
        builder.set(b := ir.IRBuilder(start))
        block = Pointer(run.args[0])

        def take(counter: int, count: Value) -> Value:
            return Value(b.atomic_rmw("add", block.at(counter).ir, count.ir, "monotonic"))

        words = (block[_FIRST_ARGUMENT + place] for place, _ in enumerate(_leaves(arguments)))
        items, share, room, room_size, *values = (_symbolic(argument, words) for argument in arguments)
        scratch = room.at(take(_NEXT_THREAD, room_size))
        b.branch(test)
        b.position_at_end(test)
        first = take(_NEXT_ITEM, share)
        b.cbranch((first < items).ir, body, end)
        b.position_at_end(body)
        for item in loop(smaller(first + share, items), start=first):
            self._function(item, scratch, *values, **constants)
        b.branch(test)
        b.position_at_end(end)
        b.ret_void()
        return module


def _leaves(arguments: tuple[Any, ...]) -> Iterator[Any]:
    for argument in arguments:
        yield from _leaves(argument) if isinstance(argument, tuple) else [argument]


def _word(leaf: Any) -> int:
    if not isinstance(leaf, np.ndarray):
        return int(leaf)
    assert leaf.flags.c_contiguous
    return leaf.ctypes.data


def _symbolic(argument: Any, words: Iterator[Value]) -> Any:
    """What the kernel sees of `argument`."""
    if isinstance(argument, tuple):
        return type(argument)(*(_symbolic(field, words) for field in argument))
    if isinstance(argument, np.ndarray):
        return Pointer(next(words).converted("inttoptr", _ITEMS[argument.dtype.name].as_pointer()).ir)
    return next(words)


def _compiled(module: ir.Module) -> tuple[Any, int]:
    """The owner of the machine code, and the address of `run`."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    if "avx512f" in features and INSTRUCTIONS != "AVX512":
        features.update({name: False for name in features if name.startswith(("avx512", "avx10"))})
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(llvm.get_host_cpu_name(), features.flatten(), opt=2, jit=True)
    module.triple = target.triple
    source = str(module)
    key = f"{llvm.llvm_version_info} {llvm.get_host_cpu_name()} {features.flatten()} {source}"
    code = cached_code(key, lambda: machine.emit_object(llvm.parse_assembly(source)))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine, engine.get_function_address("run")
