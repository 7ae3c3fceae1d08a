"""A float32 Gaussian blur. SciPy's would take longer than all the rest of a segmentation."""

import math

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.base.threads import bands, thread_map


def blur(plane: Array, sigma: float) -> Array:
    """Blur a 2D array, repeating its edge pixels, with a Gaussian cut off at three sigma."""
    radius = math.ceil(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)
    source = np.ascontiguousarray(plane, np.float32)
    blurred = np.empty_like(source)
    thread_map(lambda rows: _blur_rows(source, taps, rows.start, rows.stop, blurred), bands(len(plane), 512))
    return blurred


@kernel
def _blur_rows(source: Array, taps: Array, start: int, stop: int, blurred: Array) -> None:
    rows, columns = source.shape
    radius = len(taps) // 2
    padded = np.empty(columns + 2 * radius, np.float32)
    line = padded[radius : radius + columns]
    for row in range(start, stop):
        line[:] = blurred[row] = 0
        for tap in range(len(taps)):
            _add_scaled(line, source[min(max(row + tap - radius, 0), rows - 1)], taps[tap])
        padded[:radius] = line[0]
        padded[radius + columns :] = line[-1]
        for tap in range(len(taps)):
            _add_scaled(blurred[row], padded[tap : tap + columns], taps[tap])


@kernel
def _add_scaled(total: Array, line: Array, weight: float) -> None:
    for column in range(len(total)):
        total[column] += weight * line[column]
