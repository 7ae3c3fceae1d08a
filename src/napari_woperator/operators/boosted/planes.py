"""Planes: 8-bit statistics of the window, each made from earlier planes by one cheap step.

A step is a row (operation, first source, second source, p, q, r). Past the edge of the image every step
repeats the nearest pixel of its source.
"""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel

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
LESSER = 7
"""The lesser of the two sources."""

MAX_TAP = 64
MAX_WEIGHT = 64
ALIGNMENT = 64
"""Rows are padded to a multiple of this, so that loops run on whole vectors."""

# Unsigned positions spare numba its check for negative indices, which would stop vectorisation.
_at = np.uint64


@kernel
def _three_taps(operation: int, memory: Array, out: int, first: int, second: int, third: int, count: int) -> None:
    o, a, b, c = _at(out), _at(first), _at(second), _at(third)
    if operation == BLUR:
        for x in range(_at(count)):
            memory[o + x] = np.uint16(memory[a + x] + 2 * np.uint16(memory[b + x]) + memory[c + x] + 2) >> 2
    elif operation == ERODE:
        for x in range(_at(count)):
            memory[o + x] = min(memory[a + x], memory[b + x], memory[c + x])
    else:
        for x in range(_at(count)):
            memory[o + x] = max(memory[a + x], memory[b + x], memory[c + x])


@kernel
def _diffuse(
    memory: Array, out: int, source: int, guide: int, before: int, after: int, stiffness: int, count: int
) -> None:
    o, a, b, c = _at(out), _at(source + before), _at(source), _at(source + after)
    ga, gb, gc = _at(guide + before), _at(guide), _at(guide + after)
    r, zero = np.int16(stiffness), np.int16(0)
    for x in range(_at(count)):
        centre, here = np.int16(memory[b + x]), memory[gb + x]
        first = np.uint8(max(memory[ga + x], here) - min(memory[ga + x], here))
        second = np.uint8(max(memory[gc + x], here) - min(memory[gc + x], here))
        first_pull = np.int16(max(np.int16(84 - r * first), zero) * (memory[a + x] - centre)) >> 1
        second_pull = np.int16(max(np.int16(84 - r * second), zero) * (memory[c + x] - centre)) >> 1
        memory[o + x] = centre + (np.int16(first_pull + second_pull + 64) >> 7)


@kernel
def _extend(memory: Array, row: int, width: int) -> None:
    left, right = memory[_at(row)], memory[_at(row + width - 1)]
    for x in range(_at(MAX_TAP)):
        memory[_at(row - MAX_TAP) + x] = left
    for x in range(_at(MAX_TAP)):
        memory[_at(row + width) + x] = right


@kernel
def _pointwise(step: Array, memory: Array, out: int, first: int, second: int, count: int) -> None:
    o, a, b = _at(out), _at(first), _at(second)
    p, q, r = np.int16(step[3]), np.int16(step[4]), np.int16(step[5])
    if step[0] == MIX:
        for x in range(_at(count)):
            total = np.int16((np.int16(p * memory[a + x] + q * memory[b + x]) >> 4) + r)
            memory[o + x] = min(max(total, np.int16(0)), np.int16(255))
    elif step[0] == GAP:
        for x in range(_at(count)):
            gap = np.uint8(max(memory[a + x], memory[b + x]) - min(memory[a + x], memory[b + x]))
            memory[o + x] = min(np.int16(gap * p), np.int16(255))
    else:
        for x in range(_at(count)):
            memory[o + x] = min(memory[a + x], memory[b + x])


@kernel
def run_steps(
    steps: Array, starts: Array, needed: Array, memory: Array, shape: tuple[int, int, int], rows: tuple[int, int]
) -> None:
    """Compute planes in `memory`, which ends with two spare rows. `shape` is (height, width, stride).

    The last ``len(steps)`` of `starts` are the steps' outputs; each is made on `rows` and `needed` rows more.
    """
    height, width, stride = shape
    inputs = len(starts) - len(steps)
    line = len(memory) - 2 * (stride + 2 * MAX_TAP) + MAX_TAP
    other_line = line + stride + 2 * MAX_TAP
    for index in range(len(steps)):
        step, plane = steps[index], inputs + index
        operation, p, q = np.int64(step[0]), np.int64(step[3]), np.int64(step[4])
        out, source = starts[plane], starts[step[1]]
        top, bottom = max(rows[0] - needed[plane], 0), min(rows[1] + needed[plane], height)
        if operation >= MIX:
            skip = top * stride
            _pointwise(step, memory, out + skip, source + skip, starts[step[2]] + skip, (bottom - top) * stride)
            continue
        for y in range(top, bottom):
            row, target = source + y * stride, out + y * stride
            above = source + min(max(y - p, 0), height - 1) * stride
            below = source + min(max(y + p, 0), height - 1) * stride
            if operation == SHIFT:
                _three_taps(ERODE, memory, line, below, below, below, stride)
                _extend(memory, line, width)
                _three_taps(ERODE, memory, target, line + q, line + q, line + q, stride)
            elif operation == DIFFUSE:
                guide, stiffness = starts[step[2]] + y * stride, np.int64(step[5])
                _diffuse(memory, line, row, guide, above - row, below - row, stiffness, stride)
                _three_taps(ERODE, memory, other_line, guide, guide, guide, stride)
                _extend(memory, line, width)
                _extend(memory, other_line, width)
                _diffuse(memory, target, line, other_line, -p, p, stiffness, stride)
            elif q == 1:
                _three_taps(ERODE, memory, line, row, row, row, stride)
                _extend(memory, line, width)
                _three_taps(operation, memory, other_line, line - p, line, line + p, stride)
                _three_taps(operation, memory, target, above, other_line, below, stride)
            else:
                _three_taps(operation, memory, line, above, row, below, stride)
                _extend(memory, line, width)
                _three_taps(operation, memory, target, line - p, line, line + p, stride)
