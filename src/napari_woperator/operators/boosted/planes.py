"""Planes: 8-bit statistics of the window, each made from earlier planes by one cheap step.

A step is a row (operation, first source, second source, p, q, r). Past the edge of the image every step
repeats the nearest pixel of its source.
"""

from typing import Any

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.operators.boosted import vectors as v
from napari_woperator.operators.boosted.vectors import LANES

BLUR = 0
"""Weights (1, 2, 1) / 4 down and then across, on taps p pixels apart."""
ERODE, DILATE = 1, 2
"""The least or greatest of 3×3 taps p pixels apart; if q is 1, of the five that form a cross."""
SHIFT = 3
"""The source p rows down and q columns across."""
DIFFUSE = 4
"""A blur down and then across, on taps p pixels apart, that stops at edges of the second source: a tap's
weight is max(84 - r * |its difference from the centre|, 0) / 256."""
MIX = 5
"""(p * first + q * second) // 16 + r, clipped."""
GAP = 6
"""p * |first - second|, clipped."""

MAX_TAP = LANES
"""The greatest p or q. It also keeps a mix within 16 bits."""


@kernel
def _three_taps(operation: int, first: Any, centre: Any, last: Any) -> Any:
    if operation == ERODE:
        return v.lesser(v.lesser(first, last), centre)
    if operation == DILATE:
        return v.greater(v.greater(first, last), centre)
    # Rounding one mean down and the other up gives the exact result from byte averages.
    outer = v.narrow(v.shift_down(v.add(v.add(v.wide(first), v.wide(last)), 1), 1))
    outer = v.subtract(outer, v.both(v.differing(first, last), 1))
    return v.narrow(v.shift_down(v.add(v.add(v.wide(outer), v.wide(centre)), 1), 1))


@kernel
def _gap(first: Any, second: Any) -> Any:
    return v.wide(v.subtract(v.greater(first, second), v.lesser(first, second)))


@kernel
def _diffused(memory: Array, source: int, guide: int, before: int, after: int, stiffness: int) -> Any:
    centre, here = v.wide(v.load(memory, source)), v.load(memory, guide)
    pull = v.add(v.zeros(), 64)
    for tap in (before, after):
        weight = v.greater(v.add(v.multiply(_gap(v.load(memory, guide + tap), here), -stiffness), 84), 0)
        pull = v.add(
            pull,
            v.shift_down(v.multiply(weight, v.subtract(v.wide(v.load(memory, source + tap)), centre)), 1),
        )
    return v.narrow(v.add(centre, v.shift_down(pull, 7)))


@kernel
def _extend(memory: Array, row: int, width: int) -> None:
    v.store(memory, row - LANES, memory[np.uint64(row)])
    v.store(memory, row + width, memory[np.uint64(row + width - 1)])


@kernel
def run_steps(
    steps: Array,
    starts: Array,
    needed: Array,
    memory: Array,
    shape: tuple[int, int, int],
    rows: tuple[int, int],
) -> None:
    """Compute planes in `memory`, which ends with two spare rows. `shape` is (height, width, stride).

    The last ``len(steps)`` of `starts` are the steps' outputs; each is made on `rows` and `needed` rows more.
    """
    height, width, stride = shape
    inputs = len(starts) - len(steps)
    line = len(memory) - 2 * (stride + 2 * MAX_TAP) + MAX_TAP
    guide_line = line + stride + 2 * MAX_TAP
    for index in range(len(steps)):
        plane, operation = inputs + index, np.int64(steps[index, 0])
        out, source, other = starts[plane], starts[steps[index, 1]], starts[steps[index, 2]]
        p, q, r = np.int64(steps[index, 3]), np.int64(steps[index, 4]), np.int64(steps[index, 5])
        top, bottom = max(rows[0] - needed[plane], 0), min(rows[1] + needed[plane], height)
        if operation >= MIX:
            for at in range(top * stride, bottom * stride, LANES):
                first, second = v.load(memory, source + at), v.load(memory, other + at)
                if operation == GAP:
                    result = v.multiply(_gap(first, second), p)
                else:
                    result = v.add(v.multiply(v.wide(first), p), v.multiply(v.wide(second), q))
                    result = v.add(v.shift_down(result, 4), r)
                v.store(memory, out + at, v.narrow(v.lesser(v.greater(result, 0), 255)))
            continue
        for y in range(top, bottom):
            row, guide, target = source + y * stride, other + y * stride, out + y * stride
            up = (min(max(y - p, 0), height - 1) - y) * stride
            down = (min(max(y + p, 0), height - 1) - y) * stride
            if operation == DIFFUSE:
                for x in range(0, stride, LANES):
                    v.store(memory, line + x, _diffused(memory, row + x, guide + x, up, down, r))
                    v.store(memory, guide_line + x, v.load(memory, guide + x))
                _extend(memory, line, width)
                _extend(memory, guide_line, width)
                for x in range(0, stride, LANES):
                    v.store(memory, target + x, _diffused(memory, line + x, guide_line + x, -p, p, r))
                continue
            cross = operation != SHIFT and q == 1
            for x in range(0, stride, LANES):
                result = v.load(memory, row + x + (down if operation == SHIFT else 0))
                if operation != SHIFT and not cross:
                    result = _three_taps(
                        operation, v.load(memory, row + x + up), result, v.load(memory, row + x + down)
                    )
                v.store(memory, line + x, result)
            _extend(memory, line, width)
            for x in range(0, stride, LANES):
                result = v.load(memory, line + x + (q if operation == SHIFT else 0))
                if operation != SHIFT:
                    result = _three_taps(
                        operation, v.load(memory, line + x - p), result, v.load(memory, line + x + p)
                    )
                if cross:
                    result = _three_taps(
                        operation, v.load(memory, row + x + up), result, v.load(memory, row + x + down)
                    )
                v.store(memory, target + x, result)
