"""Minimising ``mu TV(u) + sum(u r)`` over 0 <= u <= 1, tile by tile, with a certificate of how close it is."""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import float_kernel
from napari_woperator.base.threads import bands, thread_map

_TILE_ROWS, _TILE_COLUMNS = 32, 256
_STEPS = 12
_PRIMAL_STEP = np.float32(0.25)
_DUAL_STEP = np.float32(0.5)
"""The product of the steps is 1/8, the inverse of the squared norm of the gradient."""
_ZERO, _ONE = np.float32(0), np.float32(1)
_LEAST_MU = 1e-6


class Relaxation:
    """The soft mask u and its dual field p. Each array has a border of one pixel."""

    def __init__(self, density: Array, valid: Array | None, mask: Array, mu: float) -> None:
        self._density = density
        self._valid = np.ones(density.shape, bool) if valid is None else np.ascontiguousarray(valid)
        self._mu = max(mu, _LEAST_MU)
        self._state = np.zeros((3, density.shape[0] + 2, density.shape[1] + 2), np.float32)
        self._state[0, 1:-1, 1:-1] = mask
        self._bands = bands(len(density), _TILE_ROWS)
        self._allowed_gap = 0.0

    def mask(self) -> Array:
        """Return the present mask."""
        return self._state[0, 1:-1, 1:-1] > 0.5

    def improve(self, region_term: tuple[float, float, float], tolerance: float) -> float:
        """Step each tile that needs it, and return the duality gap as a share of the contour's length.

        r is the polynomial `region_term` of the density, highest power first.
        """
        polynomial = (np.array(region_term) / self._mu).astype(np.float32)

        def visit(rows: slice, allowed: float) -> tuple[float, float]:
            return _visit(self._state, self._density, self._valid, polynomial, rows.start, rows.stop, allowed)

        # Bands that touch never run together, so the result does not depend on the threads.
        for alternate in (self._bands[::2], self._bands[1::2]):
            thread_map(lambda rows: visit(rows, self._allowed_gap), alternate)
        gap, length = np.sum(thread_map(lambda rows: visit(rows, np.inf), self._bands), axis=0)
        length = max(length, 1e-3 * self._density.size)
        self._allowed_gap = float(0.5 * tolerance * length / self._density.size)
        return float(gap / length)

    def means(self, mask: Array | None = None) -> tuple[float, float]:
        """Return the mean density inside and outside `mask`, by default the present one. An empty side is NaN."""
        inside = self.mask() if mask is None else mask
        sums = _sums(self._density, inside, self._valid)
        with np.errstate(invalid="ignore"):
            return float(sums[0] / sums[1]), float(sums[2] / sums[3])


@float_kernel
def _visit(
    state: Array, density: Array, valid: Array, polynomial: Array, top: int, bottom: int, allowed: float
) -> tuple[float, float]:
    """Step the tiles of a band whose gap per pixel is over `allowed`. Return the gap and length found on entry."""
    square, linear, constant = polynomial[0], polynomial[1], polynomial[2]
    region = np.empty((bottom - top, _TILE_COLUMNS), np.float32)
    gap = length = 0.0
    for left in range(0, density.shape[1], _TILE_COLUMNS):
        right = min(left + _TILE_COLUMNS, density.shape[1])
        for row in range(top, bottom):
            values, known, costs = density[row, left:right], valid[row, left:right], region[row - top]
            for x in range(len(values)):
                cost = (square * values[x] + linear) * values[x] + constant
                costs[x] = cost if known[x] else _ONE
        tile_gap, tile_length = _measure(state, region, top, bottom, left, right)
        gap, length = gap + tile_gap, length + tile_length
        if tile_gap > allowed * (bottom - top) * (right - left):
            _step(state, region, top, bottom, left, right)
    return gap, length


@float_kernel
def _measure(
    state: Array, region: Array, top: int, bottom: int, left: int, right: int
) -> tuple[float, float]:
    """Return a tile's share of the duality gap, which is never negative, and of the total variation."""
    rows, columns = state.shape[1] - 2, state.shape[2] - 2
    width = right - left
    last = width - 1 if right == columns else width
    gap = length = 0.0
    for row in range(top + 1, bottom + 1):
        u, below = state[0, row, left + 1 :], state[0, min(row + 1, rows), left + 1 :]
        py, above, px = state[1, row, left + 1 :], state[1, row - 1, left + 1 :], state[2, row, left:]
        costs = region[row - 1 - top]
        row_gap = row_length = _ZERO
        for x in range(width):
            rise = u[x + 1] - u[x]
            down, across = below[x] - u[x], rise if x < last else _ZERO
            variation = np.sqrt(down * down + across * across)
            pull = costs[x] - (py[x] - above[x] + px[x + 1] - px[x])
            row_length += variation
            row_gap += variation - down * py[x] - across * px[x + 1] + (u[x] * pull - min(pull, _ZERO))
        gap, length = gap + row_gap, length + row_length
    return gap, length


@float_kernel
def _step(state: Array, region: Array, top: int, bottom: int, left: int, right: int) -> None:
    """Take primal-dual steps on one tile while its neighbours stand still."""
    rows, columns = state.shape[1] - 2, state.shape[2] - 2
    height, width = bottom - top, right - left
    ahead = np.empty((height + 1, width + 1), np.float32)
    for y in range(height + 1):
        for x in range(width + 1):
            ahead[y, x] = state[0, top + 1 + y, left + 1 + x]
    for _ in range(_STEPS):
        for y in range(height):
            row = top + 1 + y
            u, costs, line = state[0, row, left + 1 :], region[y], ahead[y]
            py, above, px = state[1, row, left + 1 :], state[1, row - 1, left + 1 :], state[2, row, left:]
            for x in range(width):
                pull = costs[x] - (py[x] - above[x] + px[x + 1] - px[x])
                stepped = min(max(u[x] - _PRIMAL_STEP * pull, _ZERO), _ONE)
                line[x] = stepped + stepped - u[x]
                u[x] = stepped
            if right == columns:
                line[width] = line[width - 1]
        for y in range(height):
            row = top + 1 + y
            line, below = ahead[y], ahead[y if row == rows else y + 1]
            py, px = state[1, row, left + 1 :], state[2, row, left + 1 :]
            for x in range(width):
                down = py[x] + _DUAL_STEP * (below[x] - line[x])
                across = px[x] + _DUAL_STEP * (line[x + 1] - line[x])
                shrink = _ONE / np.sqrt(max(down * down + across * across, _ONE))
                py[x], px[x] = down * shrink, across * shrink


@float_kernel
def _sums(density: Array, inside: Array, valid: Array) -> Array:
    sums = np.zeros(4)
    for row in range(len(density)):
        values, within, known = density[row], inside[row], valid[row]
        inner = inner_count = outer = outer_count = _ZERO
        for x in range(len(values)):
            cell, background = np.float32(within[x] & known[x]), np.float32(known[x] & ~within[x])
            inner, inner_count = inner + cell * values[x], inner_count + cell
            outer, outer_count = outer + background * values[x], outer_count + background
        for index, value in enumerate((inner, inner_count, outer, outer_count)):
            sums[index] += value
    return sums
