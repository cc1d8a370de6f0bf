"""A row of numbers that Numba keeps in vector registers.

Compiled code gets `Lanes` from `load` or `splat`, and uses + - * / > != on them as on scalars. LLVM
splits a row over as many registers as the processor needs. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

from spkframe.numerics.compilation import compiled

_features = config.CPU_FEATURES or codegen.get_host_cpu_features()
WIDTH = 64 if "+avx512f" in _features else 16
"""Frames in a tile: four rows of this width fill about half of the registers."""
SPAN = 64
"""Terms in a row of moments."""
BLOCK = 16
"""The side of the squares that `transpose` works on."""

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def pointer(context: Any, builder: Any, kind: Any, array: Any, index: list, count: int) -> Any:
    """For intrinsics: the address of `count` numbers from `array[index]` on, as one vector."""
    array = context.make_array(kind)(context, builder, array)
    item = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(
        item, ir.VectorType(context.get_data_type(kind.dtype), count).as_pointer()
    )


def shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    """For intrinsics: the lanes at these places of `left` followed by `right`."""
    return builder.shuffle_vector(
        left, right, ir.Constant(ir.VectorType(_INDEX, len(order)), order)
    )


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    one = builder.insert_element(blank, context.cast(builder, value, kind, lanes.dtype), _INDEX(0))
    return shuffle(builder, one, blank, [0] * lanes.count)


def _loader(count: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, row: Any, column: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.load(pointer(context, builder, array, args[0], args[1:], count), align=4)

        return Lanes(array.dtype, count)(array, types.intp, types.intp), emit

    return load


load = _loader(WIDTH)
"""`load(array, row, column)`: the WIDTH numbers from there on."""
load_span, load_block = _loader(SPAN), _loader(BLOCK)


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = pointer(context, builder, array, args[0], args[1:3], lanes.count)
        builder.store(args[3], place, align=4)

    return types.void(array, types.intp, types.intp, Lanes(array.dtype, lanes.count)), emit


@intrinsic
def item(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]`, less the test for negative indices."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        one = builder.load(pointer(context, builder, array, args[0], args[1:], 1), align=4)
        return builder.extract_element(one, _INDEX(0))

    return array.dtype(array, types.intp, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start to bring a row of lanes into the cache. It need not exist."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        first = pointer(context, builder, array, args[0], [args[1], args[1].type(0)], 1)
        first = builder.bitcast(first, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [first.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, WIDTH * array.dtype.bitwidth // 8, 64):
            builder.call(function, [builder.gep(first, [_INDEX(line)]), *map(_INDEX, (0, 3, 1))])

    return types.void(array, types.intp), emit


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """WIDTH copies of `value`, in the precision of `array`."""
    lanes = Lanes(array.dtype, WIDTH)
    return lanes(array, value), lambda c, b, _, args: _broadcast(c, b, args[1], value, lanes)


@intrinsic
def first_lanes(_: Any, array: Any, count: Any) -> Any:
    """1 in the first `count` lanes and 0 in the rest, in the precision of `array`."""
    lanes = Lanes(array.dtype, WIDTH)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        limit = _broadcast(context, builder, args[1], count, lanes)
        numbers = ir.Constant(limit.type, list(map(float, range(WIDTH))))
        return builder.uitofp(builder.fcmp_ordered("<", numbers, limit), limit.type)

    return lanes(array, count), emit


def _lanewise(build: Callable[[Any, Any, Any], Any], returns: Any = None) -> Any:
    """An operation on two rows, of which one may be a scalar."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            pairs = zip(args, (left, right), strict=True)
            return build(builder, *(_broadcast(context, builder, *pair, lanes) for pair in pairs))

        return (returns or lanes)(left, right), emit

    return operation


def _arithmetic(instruction: str) -> Any:
    return _lanewise(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))


def _comparison(symbol: str) -> Any:
    """1 in the lanes where it holds, 0 elsewhere."""
    return _lanewise(lambda b, x, y: b.uitofp(b.fcmp_ordered(symbol, x, y), x.type))


def _bind(python: Any, operation: Any) -> None:
    @overload(python)
    def on_lanes(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: operation(left, right)


for _name in ("add", "sub", "mul"):
    _bind(getattr(operator, _name), _arithmetic(f"f{_name}"))
    _bind(getattr(operator, f"i{_name}"), _arithmetic(f"f{_name}"))
_bind(operator.truediv, _arithmetic("fdiv"))
_bind(operator.gt, _comparison(">"))
_bind(operator.ne, _comparison("!="))


def _bits(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(left.type.count))
    return builder.zext(bits, ir.IntType(64))


maximum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
at_least = _comparison(">=")
above = _lanewise(_bits, types.uint64)
"""`above(left, right)`: an integer with a bit set for each lane where left > right."""


def _llvm(builder: Any, name: str, returns: Any, *args: Any, flags: tuple = ()) -> Any:
    kind = args[-1].type
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, args, fastmath=flags)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = args[0].type.element
        return _llvm(builder, "vector.reduce.fadd", kind, kind(0), args[0], flags=("reassoc",))

    return lanes.dtype(lanes), emit


@intrinsic
def add_products(_: Any, sums: Any, row: Any, left: Any, right: Any) -> Any:
    """Add left × right, folded to BLOCK lanes, to a row of `sums`. It is cheaper than `total`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = pointer(context, builder, sums, args[0], [args[1], args[1].type(0)], BLOCK)
        folded = builder.load(place, align=4)
        for first in range(0, left.count, BLOCK):
            x, y = (shuffle(builder, v, v, [*range(first, first + BLOCK)]) for v in args[2:])
            product = builder.fmul(x, y, flags=["contract"])
            folded = builder.fadd(folded, product, flags=["contract"])
        builder.store(folded, place, align=4)

    return types.void(sums, types.intp, left, right), emit


def _unary(name: str) -> Any:
    @intrinsic
    def operation(_: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda c, builder, _, args: _llvm(builder, name, args[0].type, args[0])

    return operation


sqrt, rint = _unary("sqrt"), _unary("rint")


def _float_layout(lanes: Lanes) -> tuple[Any, int, int]:
    """The integer row of the same size, the bits of the mantissa, and the exponent's bias."""
    limits = np.finfo(str(lanes.dtype))
    return ir.VectorType(ir.IntType(limits.bits), lanes.count), limits.nmant, limits.maxexp - 1


def constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count)


@intrinsic
def _split_power(_: Any, lanes: Any) -> Any:
    """2^round(x), and x − round(x)."""
    integers, mantissa, bias = _float_layout(lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Adding this leaves round(x) + bias in the lowest bits.
        magic = constant(args[0].type, 1.5 * 2**mantissa + bias)
        shifted = builder.fadd(args[0], magic)
        power = builder.shl(builder.bitcast(shifted, integers), constant(integers, mantissa))
        rest = builder.fsub(args[0], builder.fsub(shifted, magic))
        parts = [builder.bitcast(power, args[0].type), rest]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(lanes, 2)(lanes), emit


@intrinsic
def _split_exponent(_: Any, lanes: Any) -> Any:
    """The whole e and the m between √½ and √2 for which x = m·2^e."""
    integers, mantissa, _ = _float_layout(lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, shift = args[0].type, constant(integers, mantissa)
        bits, low = (builder.bitcast(x, integers) for x in (args[0], constant(kind, 0.5**0.5)))
        exponent = builder.ashr(builder.sub(bits, low), shift)
        rest = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), kind)
        return context.make_tuple(
            builder, signature.return_type, [builder.sitofp(exponent, kind), rest]
        )

    return types.UniTuple(lanes, 2)(lanes), emit


_E0, _E1, _E2, _E3, _E4, _E5 = (
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)
LN2 = float(np.log(2))
inlined = njit(inline="always")


@inlined
def exp2(x: Any) -> Any:
    """2^x to 2e-7, for x up to 127. It stops at 2⁻⁶⁰, which keeps denormals out of later sums."""
    power, f = _split_power(maximum(x, -60))
    return power * (_E0 + f * (_E1 + f * (_E2 + f * (_E3 + f * (_E4 + f * _E5)))))


@inlined
def log2(x: Any) -> Any:
    """The base-2 logarithm of positive lanes, to about 1e-7."""
    exponent, m = _split_exponent(x)
    t = (m - 1) / (m + 1)
    s = t * t
    return exponent + t * (2 / LN2) * (1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7))))


@intrinsic
def transpose(_: Any, source: Any, target: Any, row: Any, column: Any) -> Any:
    """Copy the BLOCK × BLOCK square at source[row, column] to target[column, row]."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def lines(kind: Any, array: Any, first: Any, across: Any) -> list:
            rows = (builder.add(first, first.type(line)) for line in range(BLOCK))
            return [pointer(context, builder, kind, array, [at, across], BLOCK) for at in rows]

        half = BLOCK // 2
        weave = [lane + side for lane in range(BLOCK) for side in (0, BLOCK)]
        rows = [builder.load(line, align=4) for line in lines(source, args[0], args[2], args[3])]
        for _round in range(half.bit_length()):
            rows = [
                shuffle(builder, rows[line], rows[line + half], order)
                for line in range(half)
                for order in (weave[:BLOCK], weave[BLOCK:])
            ]
        for value, line in zip(rows, lines(target, args[1], args[3], args[2]), strict=True):
            builder.store(value, line, align=4)

    return types.void(source, target, types.intp, types.intp), emit


@compiled
def scratch(rows: int, columns: int, like: np.ndarray) -> np.ndarray:
    """Zeros that start on a cache line, with a spare block after the last row."""
    memory = np.zeros(rows * columns + 2 * BLOCK, like.dtype)
    start = -np.int64(memory.ctypes.data) % 64 // memory.itemsize
    return memory[start : start + rows * columns].reshape(rows, columns)
