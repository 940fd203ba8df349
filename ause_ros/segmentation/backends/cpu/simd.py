"""A small language for vector kernels. Running a kernel's Python code writes its LLVM IR.

Python's own loops and lists are therefore unrolled, and their values stay in registers. Only `loop`
and `when` become control flow. A vector is LANES float32 numbers: one register of this CPU.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import torch
from llvmlite import ir

# Following torch means that ATEN_CPU_CAPABILITY=avx2 holds these kernels to AVX2 as well.
INSTRUCTIONS = torch.backends.cpu.get_cpu_capability()
LANES, REGISTERS = {"AVX512": (16, 32), "AVX2": (8, 16)}.get(INSTRUCTIONS, (4, 32))

CACHE_LINE = 16  # floats

INTEGER = ir.IntType(64)
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)

builder: ContextVar[ir.IRBuilder] = ContextVar("builder")  # of the kernel that is being written


def _operator(on_integers: str, on_floats: str = "", swapped: bool = False) -> Callable[..., "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        operands = [self.ir, self.like(other).ir][:: -1 if swapped else 1]
        if self.is_float:  # `contract` lets a product and a sum become one instruction
            return Value(getattr(builder.get(), on_floats)(*operands, flags=("contract",)))
        return Value(getattr(builder.get(), on_integers)(*operands))

    return apply


def _comparison(sign: str) -> Callable[..., "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        compare = builder.get().fcmp_ordered if self.is_float else builder.get().icmp_signed
        return Value(compare(sign, self.ir, self.like(other).ir))

    return apply


class Value:
    """A number, a condition, a vector or a pointer. `//` and `%` are for integers that are not negative."""

    def __init__(self, value: Any) -> None:
        self.ir = value

    @property
    def is_float(self) -> bool:
        return self.ir.type in (FLOATS, ir.FloatType())

    def like(self, other: Any) -> "Value":
        """`other`, or a constant of this value's type if it is a Python number."""
        return (
            other
            if isinstance(other, Value)
            else Value(self.ir.type(float(other) if self.is_float else other))
        )

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", swapped=True)
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")
    __and__, __or__ = _operator("and_"), _operator("or_")
    __lshift__, __rshift__ = _operator("shl"), _operator("ashr")
    __lt__, __gt__, __ge__ = _comparison("<"), _comparison(">"), _comparison(">=")

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it compiles: use `when` or `where`")

    def bits_as(self, kind: ir.Type) -> "Value":
        return Value(builder.get().bitcast(self.ir, kind))

    def converted(self, how: str, kind: ir.Type) -> "Value":
        """`how` is LLVM's name for the conversion, such as sitofp or zext."""
        return Value(getattr(builder.get(), how)(self.ir, kind))

    def as_vector(self) -> "Value":
        """This integer in every lane."""
        return _in_every_lane(self.converted("sitofp", ir.FloatType()))


class Pointer(Value):
    """The start of an array. Offsets count its items, and nothing checks its bounds."""

    def at(self, offset: Value | int) -> "Pointer":
        return Pointer(builder.get().gep(self.ir, [integer(offset).ir]))

    def __getitem__(self, offset: Value | int) -> Value:
        return Value(builder.get().load(self.at(offset).ir))

    def __setitem__(self, offset: Value | int, item: Value) -> None:
        builder.get().store(item.ir, self.at(offset).ir)

    def items_as(self, kind: ir.Type) -> "Pointer":
        return Pointer(self.bits_as(kind.as_pointer()).ir)

    def load(self, offset: Value | int = 0) -> Value:
        """LANES items as a vector."""
        items = self.at(offset).items_as(FLOATS)
        return Value(builder.get().load(items.ir, align=4))

    def store(self, offset: Value | int, vector: Value) -> None:
        builder.get().store(vector.ir, self.at(offset).items_as(FLOATS).ir, align=4)

    def prefetch(self, count: Value | int) -> None:
        """Start to bring `count` floats into the L2 cache. It is harmless beyond the end of an array."""
        b, word, byte = builder.get(), ir.IntType(32), ir.IntType(8)
        kind = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), word, word, word])
        fetch = b.module.declare_intrinsic("llvm.prefetch.p0i8", fnty=kind)
        for line in loop((count + (CACHE_LINE - 1)) // CACHE_LINE):
            b.call(fetch, [self.at(line * CACHE_LINE).items_as(byte).ir, word(0), word(2), word(1)])

    def broadcast(self, offset: Value | int = 0) -> Value:
        """One item in every lane."""
        return _in_every_lane(self[offset])


class Table:
    """Vectors in scratch memory, by row and column."""

    def __init__(self, start: Pointer, columns: int) -> None:
        self.start, self._columns = start, columns

    def row(self, number: Value | int) -> "Table":
        return Table(self.start.at(number * (self._columns * LANES)), self._columns)

    def __getitem__(self, column: Value | int) -> Value:
        return self.start.load(column * LANES)

    def __setitem__(self, column: Value | int, value: Value) -> None:
        self.start.store(column * LANES, value)


def _in_every_lane(number: Value) -> Value:
    first = builder.get().insert_element(FLOATS(ir.Undefined), number.ir, INTEGER(0))
    return Value(builder.get().shuffle_vector(first, first, INTEGERS(0)))


def integer(number: Value | int) -> Value:
    return number if isinstance(number, Value) else Value(INTEGER(number))


def vector(number: float) -> Value:
    return Value(FLOATS(float(number)))


def loop(stop: Value | int, carrying: list[Value] | None = None, start: Value | int = 0) -> Iterator[Any]:
    """`range(start, stop)` at run time. The body may change the entries of `carrying`, and nothing else."""
    b, state = builder.get(), [] if carrying is None else carrying
    before, test, body, after = b.block, *(b.append_basic_block() for _ in range(3))
    b.branch(test)
    b.position_at_end(test)
    index, *carried = phis = [Value(b.phi(x.ir.type)) for x in (integer(start), *state)]
    for phi, first in zip(phis, (integer(start), *state), strict=True):
        phi.ir.add_incoming(first.ir, before)
    b.cbranch((index < stop).ir, body, after)
    b.position_at_end(body)
    state[:] = carried
    yield index
    for phi, following in zip(phis, (index + 1, *state), strict=True):
        phi.ir.add_incoming(following.ir, b.block)
    b.branch(test)
    b.position_at_end(after)
    state[:] = carried


def when(condition: Value) -> AbstractContextManager[Any]:
    """`if` at run time. Values made inside cannot be used after it."""
    block: AbstractContextManager[Any] = builder.get().if_then(condition.ir)
    return block


def where(condition: Value, chosen: Any, otherwise: Any) -> Any:
    return type(chosen)(builder.get().select(condition.ir, chosen.ir, chosen.like(otherwise).ir))
