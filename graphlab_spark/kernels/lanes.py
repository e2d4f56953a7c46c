"""SIMD for kernels, on any CPU. A value holds eight float32 numbers, which are called lanes.

LLVM vectorises sums only under `fastmath`, which rounds differently in a kernel that was just
compiled and in one from the cache. With lanes, the order of the arithmetic is the order written.
Indices count the elements of a contiguous array, whatever its shape.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import models, overload, register_model

from graphlab_spark.kernels.compiling import inline, intrinsic

WIDTH = 8
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_SHORTS = ir.VectorType(ir.IntType(16), WIDTH)
_INT32 = ir.IntType(32)
_INTEGERS = ir.VectorType(_INT32, WIDTH)


class _Lanes(numba.types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes()


def _repeat(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(vector, value, _INT32(0))
    return builder.shuffle_vector(first, vector, _INTEGERS([0] * WIDTH))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _stored(signature).as_pointer())


def _stored(signature: Any) -> Any:
    return _SHORTS if signature.args[0].dtype == numba.int16 else _VECTOR


def _as_floats(builder: Any, vector: Any) -> Any:
    return vector if vector.type == _VECTOR else builder.sitofp(vector, _VECTOR)


def _first(builder: Any, count: Any) -> Any:
    lanes = _INTEGERS(list(range(WIDTH)))
    return builder.icmp_signed("<", lanes, _repeat(builder, builder.trunc(count, _INT32)))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)


@intrinsic
def repeat(typing_context: Any, value: Any) -> Any:
    """The same value in every lane."""
    return _LANES(numba.float32), lambda context, builder, _, args: _repeat(builder, args[0])


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Eight values of a float32 or int16 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return _as_floats(builder, builder.load(address, align=2))

    return _LANES(array, numba.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return numba.void(array, numba.int64, _LANES), generate


@intrinsic
def load_first(typing_context: Any, array: Any, index: Any, count: Any) -> Any:
    """Read only `count` values, and give 0 in the other lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, mask = _address(context, builder, signature, args), _first(builder, args[2])
        kind = _stored(signature)
        name = f"llvm.masked.load.v8{'f32' if kind == _VECTOR else 'i16'}.p0"
        return _as_floats(builder, _call(builder, name, kind, address, _INT32(2), mask, kind(None)))

    return _LANES(array, numba.int64, numba.int64), generate


@intrinsic
def store_first(typing_context: Any, array: Any, index: Any, count: Any, lanes: Any) -> Any:
    """Write only `count` values. A masked store is slow on AMD's processors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, count, vector = _address(context, builder, signature, args), args[2], args[3]
        with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH))) as (whole, part):
            with whole:
                builder.store(vector, address, align=4)
            with part:
                values = builder.bitcast(address, _VECTOR.element.as_pointer())
                for lane in range(WIDTH - 1):
                    with builder.if_then(builder.icmp_signed(">", count, count.type(lane))):
                        value = builder.extract_element(vector, _INT32(lane))
                        builder.store(value, builder.gep(values, [_INT32(lane)]))

    return numba.void(array, numba.int64, numba.int64, _LANES), generate


@intrinsic
def fma(typing_context: Any, left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.fmuladd.v8f32", _VECTOR, *args)

    return _LANES(_LANES, _LANES, _LANES), generate


@intrinsic
def sums(typing_context: Any, eight: Any) -> Any:
    """For a tuple of eight, the sum of each one's lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold(pair: Any, picks: list[int], partner: int) -> Any:
            orders = [_INTEGERS([p + add for p in picks]) for add in (0, partner)]
            return builder.fadd(*(builder.shuffle_vector(*pair, order) for order in orders))

        level = cgutils.unpack_tuple(builder, args[0])
        while len(level) > 2:
            pairs = zip(level[::2], level[1::2], strict=True)
            level = [fold(pair, [0, 2, 8, 10, 4, 6, 12, 14], 1) for pair in pairs]
        return fold(level, [0, 1, 2, 3, 8, 9, 10, 11], 4)

    return _LANES(eight), generate


@intrinsic
def total(typing_context: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for half in (4, 2, 1):
            order = _INTEGERS([lane ^ half for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, order))
        return builder.extract_element(vector, _INT32(0))

    return numba.float32(_LANES), generate


def _unary(build: Callable[[Any, Any], Any]) -> Any:
    """An operation on lanes, from a function that writes its LLVM instructions."""

    @intrinsic
    def apply(typing_context: Any, lanes: Any) -> Any:
        return _LANES(_LANES), lambda _, builder, __, args: build(builder, *args)

    return apply


def _binary(build: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda _, builder, __, args: build(builder, *args)

    return apply


@_unary
def _power_of_two(builder: Any, whole: Any) -> Any:
    """2^x for whole numbers from -127, which gives 0, to 127."""
    exponents = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * WIDTH))
    return builder.bitcast(builder.shl(exponents, _INTEGERS([23] * WIDTH)), _VECTOR)


@_unary
def exponent(builder: Any, positive: Any) -> Any:
    """The whole part of log₂."""
    biased = builder.lshr(builder.bitcast(positive, _INTEGERS), _INTEGERS([23] * WIDTH))
    return builder.sitofp(builder.sub(biased, _INTEGERS([127] * WIDTH)), _VECTOR)


@_unary
def mantissa(builder: Any, positive: Any) -> Any:
    """The value without its `exponent`, from 1 to 2."""
    digits = builder.and_(builder.bitcast(positive, _INTEGERS), _INTEGERS([2**23 - 1] * WIDTH))
    return builder.bitcast(builder.or_(digits, _INTEGERS([127 << 23] * WIDTH)), _VECTOR)


@inline
def exp2(x: Any) -> Any:
    """2^x for x up to 127, to a few parts in a million. It is exactly 0 from -127 down."""
    x = larger(x, repeat(-127))
    whole = _rounded(x)
    rest, series = (x - whole) * repeat(0.6931471805599453), repeat(1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = fma(series, rest, repeat(coefficient))
    return series * _power_of_two(whole)


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    apply = _binary(lambda builder, left, right: getattr(builder, instruction)(left, right))

    @overload(symbol)
    def _(left: Any, right: Any) -> Any:
        def operate(left: Any, right: Any) -> Any:
            return apply(left, right)

        return operate if left == right == _LANES else None


_rounded = _unary(lambda builder, lanes: _call(builder, "llvm.rint.v8f32", _VECTOR, lanes))
absolute = _unary(lambda builder, lanes: _call(builder, "llvm.fabs.v8f32", _VECTOR, lanes))
logarithm = _unary(lambda builder, lanes: _call(builder, "llvm.log.v8f32", _VECTOR, lanes))
larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
