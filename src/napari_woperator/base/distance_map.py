"""The exact Euclidean distance to a set of pixels, made one band of rows at a time.

The method is Felzenszwalb and Huttenlocher's: distances down the columns, then the lower envelope of
parabolas along each row. A band fits the processor's cache, and the whole map is never held.
"""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.base.threads import bands

_BAND_ROWS = 32
_NONE = 1 << 30


class DistanceMap:
    """Distances to the true pixels of `marked`, which must have one, with rows and columns `spacing` apart."""

    def __init__(self, marked: Array, spacing: tuple[float, float]) -> None:
        self.bands = bands(len(marked), _BAND_ROWS)
        self._marked = np.ascontiguousarray(marked).view(np.uint8)
        self._spacing = spacing
        edges = np.array([band.start for band in self.bands] + [len(marked)])
        self._above, self._below = _gaps_beyond_bands(self._marked, edges)

    def band(self, index: int) -> Array:
        """Return the distances on the rows ``self.bands[index]``."""
        marked = self._marked[self.bands[index]]
        return _band_distances(marked, self._above[index], self._below[index], *self._spacing)


@kernel
def _step(gaps: Array, marked: Array) -> None:
    for column in range(len(gaps)):
        gaps[column] = 0 if marked[column] else gaps[column] + 1


@kernel
def _gaps_beyond_bands(marked: Array, edges: Array) -> tuple[Array, Array]:
    """Return how far up the next mark is from the row before each band, and down from the row after it."""
    count, columns = len(edges) - 1, marked.shape[1]
    above, below = np.empty((count, columns), np.int32), np.empty((count, columns), np.int32)
    up, down = np.empty(columns, np.int32), np.empty(columns, np.int32)
    for column in range(columns):
        up[column] = down[column] = _NONE
    for band in range(count):
        last = count - 1 - band
        for column in range(columns):
            above[band, column], below[last, column] = up[column], down[column]
        for row in range(edges[band], edges[band + 1]):
            _step(up, marked[row])
        for row in range(edges[last + 1] - 1, edges[last] - 1, -1):
            _step(down, marked[row])
    return above, below


@kernel
def _band_distances(marked: Array, above: Array, below: Array, row_size: float, column_size: float) -> Array:
    rows, columns = marked.shape
    distances = np.empty((rows, columns), np.float64)
    gaps = np.empty(columns, np.int32)
    for column in range(columns):
        gaps[column] = above[column]
    for row in range(rows):
        _step(gaps, marked[row])
        for column in range(columns):
            distances[row, column] = gaps[column]

    for column in range(columns):
        gaps[column] = below[column]
    centres, depths, heights = np.empty(columns), np.empty(columns), np.empty(columns)
    for row in range(rows - 1, -1, -1):
        _step(gaps, marked[row])
        line = distances[row]
        for column in range(columns):
            line[column] = min(line[column], gaps[column])
        _lower_envelope(line, row_size / column_size, centres, depths, heights)
        for column in range(columns):
            line[column] = np.sqrt(line[column]) * column_size
    return distances


@kernel
def _lower_envelope(line: Array, aspect: float, centres: Array, depths: Array, heights: Array) -> None:
    """Turn distances down the columns into squared distances in the plane, in column widths."""
    # The parabolas of the envelope are the lower convex hull of (centre, height): no division is needed.
    top = -1
    for column in range(len(line)):
        if line[column] >= _NONE:
            continue
        centre = float(column)
        depth = (line[column] * aspect) * (line[column] * aspect)
        height = depth + centre * centre
        while top > 0:
            last, before = np.uintp(top), np.uintp(top - 1)
            rise, run = heights[last] - heights[before], centres[last] - centres[before]
            if rise * (centre - centres[last]) < (height - heights[last]) * run:
                break
            top -= 1
        top += 1
        free = np.uintp(top)
        centres[free], depths[free], heights[free] = centre, depth, height

    for column in range(len(line) - 1, -1, -1):
        position = float(column)
        while top > 0:
            last, before = np.uintp(top), np.uintp(top - 1)
            if heights[last] - heights[before] < 2 * position * (centres[last] - centres[before]):
                break
            top -= 1
        offset = position - centres[np.uintp(top)]
        line[np.uintp(column)] = depths[np.uintp(top)] + offset * offset
