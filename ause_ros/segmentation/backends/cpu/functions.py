"""Functions of vectors, in `simd`'s language."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir

from ause_ros.segmentation.backends.cpu.simd import (
    FLOATS,
    INTEGER,
    INTEGERS,
    LANES,
    Value,
    builder,
    vector,
    where,
)

# Fitted on |x| ≤ 1/2 and √½ ≤ 1 + x ≤ √2, highest power first.
_EXP2 = (0.0095828242, 0.055906498, 0.240241, 0.69312419, 1.0)  # 2^x, to 4e-6
_ROUGH_EXP2 = (0.05500893, 0.24221096, 0.69328293, 1.0)  # to 1e-4
_LOG2 = (-0.20659623, 0.32216289, -0.36749127, 0.47934732, -0.72113177, 1.4427135)  # log2(1 + x) / x, to 3e-6
_ROUNDER = 1.5 * 2**23  # adding it leaves round(x) in the low bits
_ROOT_HALF = 0x3F3504F3  # the bits of √½
_MANTISSA = 23  # bits

FLOOR = -56.0  # of exponents: products of two powers stay clear of subnormal numbers, which are slow


def larger(x: Value, y: Any) -> Value:
    """`y` where `x` is NaN."""
    result: Value = where(x > y, x, y)
    return result


def smaller(x: Value, y: Any) -> Value:
    """`y` where `x` is NaN."""
    result: Value = where(x < y, x, y)
    return result


def larger_positive(x: Value, y: Value) -> Value:
    """`larger` without negative lanes. LLVM would make `a[i] = larger(a[i], y)` a slow masked store."""
    return larger(x.bits_as(INTEGERS), y.bits_as(INTEGERS)).bits_as(FLOATS)


def total(values: Sequence[Value], combine: Callable[[Value, Value], Value] = operator.add) -> Value:
    """In three chains side by side, which hides each instruction's latency."""
    return reduce(combine, [reduce(combine, values[first::3]) for first in range(min(len(values), 3))])


def highest(values: Sequence[Value]) -> Value:
    return total(values, larger)


def dot(xs: Sequence[Value], ys: Sequence[Value]) -> Value:
    chains = [x * y for x, y in zip(xs[:2], ys, strict=False)]
    for n in range(2, len(xs)):
        chains[n % 2] += xs[n] * ys[n]
    return total(chains)


def any_lane(condition: Value) -> Value:
    return condition.bits_as(ir.IntType(LANES)).converted("zext", INTEGER) > 0


def transposed(rows: Sequence[Value]) -> list[Value]:
    """Lane j of vector i becomes lane i of vector j, for LANES vectors."""
    b, half, result = builder.get(), LANES // 2, list(rows)
    zips = [INTEGERS([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for first in (0, half)]
    for _ in range(half.bit_length()):
        pairs = zip(result[:half], result[half:], strict=True)
        result = [Value(b.shuffle_vector(x.ir, y.ir, order)) for x, y in pairs for order in zips]
    return result


def exp2(x: Value, rough: bool = False) -> Value:
    """2^x, for x from FLOOR to -FLOOR."""
    rest, exponent = _split(x)
    return (_polynomial(_ROUGH_EXP2 if rough else _EXP2, rest).bits_as(INTEGERS) + exponent).bits_as(FLOATS)


def exp2_both_ways(x: Value) -> tuple[Value, Value]:
    """2^x and 2^-x, which share most of their work."""
    rest, exponent = _split(x)
    even, odd = (_polynomial(_EXP2[first::2], rest * rest) for first in (0, 1))
    up, down = ((even + odd * sign).bits_as(INTEGERS) for sign in (rest, rest * -1))
    return (up + exponent).bits_as(FLOATS), (down - exponent).bits_as(FLOATS)


def _split(x: Value) -> tuple[Value, Value]:
    """x - round(x), and round(x) in the place of a float's exponent."""
    rounded = x + _ROUNDER
    return x - (rounded - _ROUNDER), rounded.bits_as(INTEGERS) << _MANTISSA


def reciprocals(xs: list[Value], numerator: float) -> list[Value]:
    """With one division for each pair. Products of two must stay within float32's range."""
    results = []
    for x, y in zip(xs[::2], xs[1::2], strict=False):
        shared = numerator / (x * y)
        results += [shared * y, shared * x]
    return results + [numerator / x for x in xs[len(results) :]]


def log2(x: Value) -> Value:
    """For x ≥ 0. It is finite at 0."""
    bits = x.bits_as(INTEGERS)
    exponent = (bits - _ROOT_HALF) >> _MANTISSA
    rest = (bits - (exponent << _MANTISSA)).bits_as(FLOATS) - 1
    return _polynomial(_LOG2, rest) * rest + exponent.converted("sitofp", FLOATS)


def softplus2(x: Value) -> Value:
    """log2(1 + 2^x)."""
    return larger(x, 0) + log2(1 + exp2(larger(0 - absolute(x), FLOOR)))


def rounded_square(x: Value) -> Value:
    """x², rounded before anything is added to it, as NumPy and torch do."""
    return Value(builder.get().fmul(x.ir, x.ir))


def absolute(x: Value) -> Value:
    return _intrinsic("fabs", x)


def sqrt(x: Value) -> Value:
    return _intrinsic("sqrt", x)


def _intrinsic(name: str, x: Value) -> Value:
    b, kind = builder.get(), ir.FunctionType(FLOATS, [FLOATS])
    return Value(b.call(b.module.declare_intrinsic(f"llvm.{name}.v{LANES}f32", fnty=kind), [x.ir]))


def _polynomial(coefficients: tuple[float, ...], x: Value) -> Value:
    result = vector(coefficients[0])
    for coefficient in coefficients[1:]:
        result = result * x + coefficient
    return result
