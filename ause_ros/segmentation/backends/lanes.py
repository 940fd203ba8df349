"""Explicit SIMD for numba: a value is a few rows of 16 float32 lanes that live in registers.

A lane is a pixel, and a row is usually a class. Arithmetic broadcasts single rows and scalars.
LLVM turns a row into one AVX-512 register, two AVX2 registers or four of NEON.

numba's disk cache does not watch this file: after a change here, touch `kernel.py`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 16
EXP2_FLOOR = -56.0  # products of two results, averaged, stay clear of slow subnormal numbers

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_FAST = ("contract", "arcp", "afn")
# Fitted on |x| ≤ 1/2 and √½ ≤ 1 + x ≤ √2, highest power first.
_EXP2 = (0.0095828242, 0.055906498, 0.240241, 0.69312419, 1.0)  # 2^x, to 4e-6
_LOG2 = (-0.20659623, 0.32216289, -0.36749127, 0.47934732, -0.72113177, 1.4427135)  # log2(1 + x) / x, to 3e-6


class Rows(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Rows({count})")


@register_model(Rows)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Rows) -> None:
        super().__init__(manager, kind, ir.ArrayType(_FLOATS, kind.count))


def _unpacked(context: Any, b: Any, kind: Any, value: Any, count: int) -> list[Any]:
    if isinstance(kind, Rows):
        return [b.extract_value(value, row % kind.count) for row in range(count)]
    return [_splat(b, context.cast(b, value, kind, types.float32))] * count


def _splat(b: Any, scalar: Any) -> Any:
    first = b.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return b.shuffle_vector(first, first, _INTS(0))


def _rowwise(build: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        count = signature.return_type.count
        rows = [_unpacked(context, b, *pair, count) for pair in zip(signature.args, values, strict=True)]
        return cgutils.pack_array(b, [build(b, *row) for row in zip(*rows, strict=True)])

    return generate


def _define(function: Any, build: Callable[..., Any]) -> None:
    """Teach numba a binary `function` on rows."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, _: Any) -> Any:
            counts = [kind.count for kind in arguments if isinstance(kind, Rows)]
            return Rows(max(counts))(*arguments) if counts else None

    for pair in (Rows, Rows), (Rows, types.Number), (types.Number, Rows):
        lower_builtin(function, *pair)(_rowwise(build))


def _add(b: Any, x: Any, y: Any) -> Any:
    return b.fadd(x, y, flags=_FAST)


def _max(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.fcmp_ordered(">", x, y), x, y)


_define(operator.add, _add)
_define(operator.sub, lambda b, x, y: b.fsub(x, y, flags=_FAST))
_define(operator.mul, lambda b, x, y: b.fmul(x, y, flags=_FAST))
_define(operator.truediv, lambda b, x, y: b.fdiv(x, y, flags=(*_FAST, "ninf", "reassoc")))


def _horner(b: Any, coefficients: tuple[float, ...], x: Any) -> Any:
    result = _FLOATS(coefficients[0])
    for coefficient in coefficients[1:]:
        result = _add(b, b.fmul(result, x, flags=_FAST), _FLOATS(coefficient))
    return result


def _exp2(b: Any, x: Any) -> Any:
    x = _max(b, x, _FLOATS(EXP2_FLOOR))
    magic = _FLOATS(1.5 * 2**23)  # adding it leaves round(x) in the low bits
    rounded = b.fadd(x, magic)
    mantissa = _horner(b, _EXP2, b.fsub(x, b.fsub(rounded, magic)))
    exponent = b.shl(b.bitcast(rounded, _INTS), _INTS(23))
    return b.bitcast(b.add(b.bitcast(mantissa, _INTS), exponent), _FLOATS)


def _log2(b: Any, x: Any) -> Any:
    bits = b.bitcast(x, _INTS)
    exponent = b.ashr(b.sub(bits, _INTS(0x3F3504F3)), _INTS(23))  # the bits of √½
    rest = b.fsub(b.bitcast(b.sub(bits, b.shl(exponent, _INTS(23))), _FLOATS), _FLOATS(1.0))
    return _add(b, b.fmul(_horner(b, _LOG2, rest), rest, flags=_FAST), b.sitofp(exponent, _FLOATS))


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """2^x for x ≤ 0, and never below 2^EXP2_FLOOR."""
    return x(x), _rowwise(_exp2)


@intrinsic
def log2(_: Any, x: Any) -> Any:
    """For x > 0."""
    return x(x), _rowwise(_log2)


@intrinsic
def larger(_: Any, x: Any, y: Any) -> Any:
    return x(x, y), _rowwise(_max)


def _across_rows(build: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        (kind,) = signature.args
        rows = _unpacked(context, b, kind, values[0], kind.count)
        chains = rows[:3]  # three chains side by side hide each instruction's latency
        for number, row in enumerate(rows[3:]):
            chains[number % 3] = build(b, chains[number % 3], row)
        while len(chains) > 1:
            chains.append(build(b, chains.pop(), chains.pop()))
        return cgutils.pack_array(b, chains)

    return generate


@intrinsic
def total(_: Any, x: Any) -> Any:
    return Rows(1)(x), _across_rows(_add)


@intrinsic
def highest(_: Any, x: Any) -> Any:
    return Rows(1)(x), _across_rows(_max)


def _pointers(context: Any, b: Any, kind: Any, array: Any, entry: Any, count: int, to: Any) -> list[Any]:
    """To the `count` items of type `to` that make up `array[entry]`."""
    first = b.bitcast(context.make_array(kind)(context, b, array).data, to.as_pointer())
    start = b.gep(first, [b.mul(entry, entry.type(count))])
    return [b.gep(start, [entry.type(row)]) for row in range(count)]


def _reader(item: Any) -> Any:
    def read(_: Any, array: Any, entry: Any, like: Any) -> Any:
        def generate(context: Any, b: Any, _: Any, values: Any) -> Any:
            pointers = _pointers(context, b, array, values[0], values[1], like.count, item)
            rows = [b.load(pointer, align=4) for pointer in pointers]
            return cgutils.pack_array(b, rows if item == _FLOATS else [_splat(b, x) for x in rows])

        return Rows(like.count)(array, types.intp, like), generate

    return intrinsic(read)


# `like` is a tuple or rows: its length is part of its type, and so known when compiling.
load = _reader(_FLOATS)
"""load(array, entry, like): `array[entry]` of a C-ordered float32 (n, rows, LANES)."""
spread = _reader(ir.FloatType())
"""spread(array, entry, like): `array[entry]` of a C-ordered float32 (n, rows), in every lane."""


@intrinsic
def store(_: Any, array: Any, entry: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, b: Any, _: Any, values: Any) -> None:
        pointers = _pointers(context, b, array, values[0], values[1], value.count, _FLOATS)
        for row, pointer in enumerate(pointers):
            b.store(b.extract_value(values[2], row), pointer, align=4)

    return types.void(array, types.intp, value), generate
