"""Rows of lanes at half the size, for arrays that are read too often for memory to keep up.

A packed number is the 16 bits of a float32 that follow its top three: six of the exponent and ten
of the mantissa. So it must lie from 2⁻¹²⁶ to below 2⁻⁶³, and unpacking is only a shift. An array
of uint16 is packed; one of floats is read and written as it is.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from spkframe.numerics.lanes import WIDTH, Lanes, constant, load, pointer, shuffle, store

_WORDS = ir.VectorType(ir.IntType(32), WIDTH // 2)
"""A packed row: each 32-bit word has a lane of the first half above one of the second."""
_FLOATS = Lanes(types.float32, WIDTH)


def _words(context: Any, builder: Any, array: Any, args: Any) -> Any:
    row = pointer(context, builder, array, args[0], [args[1], args[1].type(0)], WIDTH)
    return builder.bitcast(row, _WORDS.as_pointer())


@intrinsic
def _unpack(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        words = builder.load(_words(context, builder, array, args), align=4)
        halves = words, builder.shl(words, constant(_WORDS, 16))
        first, second = (builder.lshr(half, constant(_WORDS, 3)) for half in halves)
        bits = shuffle(builder, first, second, [*range(WIDTH)])
        return builder.bitcast(bits, context.get_value_type(_FLOATS))

    return _FLOATS(array, types.intp), emit


@intrinsic
def _pack(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def rounded(first: int, tail: Any) -> Any:
            """The upper 16 bits that, with `tail` as the lower 16, come nearest to these lanes."""
            half = shuffle(builder, args[2], args[2], [*range(first, first + WIDTH // 2)])
            bits = builder.shl(builder.bitcast(half, _WORDS), constant(_WORDS, 3))
            nearest = builder.add(builder.sub(bits, tail), constant(_WORDS, 1 << 15))
            return builder.lshr(nearest, constant(_WORDS, 16))

        second = rounded(WIDTH // 2, constant(_WORDS, 0))
        words = builder.or_(builder.shl(rounded(0, second), constant(_WORDS, 16)), second)
        builder.store(words, _words(context, builder, array, args), align=4)

    return types.void(array, types.intp, _FLOATS), emit


def read_row(array: Any, row: int) -> Any:
    """In compiled code: the lanes of a row, packed or not."""


def write_row(array: Any, row: int, lanes: Any) -> None:
    """In compiled code: store lanes as a row, packed if the array is."""


@overload(read_row, strict=False)
def _reader(array: Any, row: Any) -> Any:
    if array.dtype == types.uint16:
        return lambda array, row: _unpack(array, row)
    return lambda array, row: load(array, row, 0)


@overload(write_row, strict=False)
def _writer(array: Any, row: Any, lanes: Any) -> Any:
    if array.dtype == types.uint16:
        return lambda array, row, lanes: _pack(array, row, lanes)
    return lambda array, row, lanes: store(array, row, 0, lanes)
