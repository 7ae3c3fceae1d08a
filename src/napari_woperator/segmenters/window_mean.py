"""The inner step of mean shift, written in vectors of 16 pixels.

The window's rows are too short for the compiler to vectorise by itself. LLVM maps these vectors onto
whatever the processor has.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 16
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_FAST = ("contract",)


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _total(builder: Any, vector: Any) -> Any:
    for half in (8, 4, 2, 1):
        turned = ir.VectorType(_INT, LANES)([(lane + half) % LANES for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, turned))
    return builder.extract_element(vector, _INT(0))


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    planes, top, left, side, colour, squared_range = arguments
    array = context.make_array(signature.args[0])(context, builder, planes)
    _, channels, columns = cgutils.unpack_tuple(builder, array.shape)
    index = side.type
    colours = cgutils.unpack_tuple(builder, colour)
    centres = [_splat(builder, value) for value in colours]
    zero = _VECTOR(None)
    sums = [cgutils.alloca_once_value(builder, zero) for _ in range(3 + len(centres))]
    with cgutils.for_range_slice(builder, index(0), side, index(LANES)) as (start, _):
        across = builder.fadd(
            _splat(builder, builder.sitofp(start, _FLOAT)), _VECTOR(list(map(float, range(LANES))))
        )
        in_window = builder.fcmp_ordered("<", across, _splat(builder, builder.sitofp(side, _FLOAT)))
        limit = builder.select(in_window, _splat(builder, squared_range), _VECTOR([-1.0] * LANES))
        with cgutils.for_range(builder, side) as loop:
            line = builder.mul(builder.add(top, loop.index), channels)
            differences, distance = [], zero
            for channel, centre in enumerate(centres):
                offset = builder.add(
                    builder.mul(builder.add(line, index(channel)), columns), builder.add(left, start)
                )
                address = builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())
                difference = builder.fsub(builder.load(address, align=4), centre)
                differences.append(difference)
                distance = builder.fadd(
                    distance, builder.fmul(difference, difference, flags=_FAST), flags=_FAST
                )
            near = builder.fcmp_ordered("<=", distance, limit)
            down = _splat(builder, builder.sitofp(loop.index, _FLOAT))
            for total, term in zip(sums, [_VECTOR([1.0] * LANES), down, across, *differences], strict=True):
                old = builder.load(total)
                builder.store(builder.select(near, builder.fadd(old, term), old), total)
    count, *totals = (_total(builder, builder.load(total)) for total in sums)
    row, column, *shifts = (builder.fdiv(total, count) for total in totals)
    moved, means = _FLOAT(0), []
    for value, shift in zip(colours, shifts, strict=True):
        moved = builder.fadd(moved, builder.fmul(shift, shift))
        means.append(builder.fadd(value, shift))
    mean = context.make_tuple(builder, signature.args[4], means)
    return context.make_tuple(builder, signature.return_type, [count, row, column, moved, mean])


@intrinsic  # type: ignore[untyped-decorator]
def window_mean(
    typing: Any, planes: Any, top: Any, left: Any, side: Any, colour: Any, squared_range: Any
) -> Any:
    """Average the pixels of a square window whose colours are near `colour`, a tuple of float32.

    `planes` is contiguous float32 (rows, channels, columns), with `LANES` spare columns past any window.
    NaN is near nothing. Returns the number of pixels, their mean row and column within the window, the
    squared change of colour, and their mean colour.
    """
    result = types.Tuple([types.float32] * 4 + [colour])
    return result(planes, types.intp, types.intp, types.intp, colour, types.float32), _generate
