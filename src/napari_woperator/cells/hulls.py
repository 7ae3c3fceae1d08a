"""Crofton's perimeter and the convex hull's area, as scikit-image defines them, without its cost per cell."""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.base.progress import Progress


def perimeters_and_hulls(cells: Array, progress: Progress) -> Array:
    """Return the perimeters and the hulls' areas of labels that are numbered from 1 without a gap."""
    from scipy.ndimage import find_objects

    boxes = find_objects(cells)
    found = np.empty((2, len(boxes)))
    for index, box in enumerate(boxes):
        progress(index / len(boxes))
        cell = np.ascontiguousarray(cells[box] == index + 1)
        found[:, index] = _perimeter(cell), _hull_area(cell)
    return found


@kernel
def _perimeter(cell: Array) -> float:
    """Count where lines in four directions enter the cell."""
    straight = slanted = 0
    for row in range(cell.shape[0]):
        for column in range(cell.shape[1]):
            if cell[row, column]:
                top, left, right = row == 0, column == 0, column == cell.shape[1] - 1
                straight += top or not cell[row - 1, column]
                straight += left or not cell[row, column - 1]
                slanted += top or left or not cell[row - 1, column - 1]
                slanted += top or right or not cell[row - 1, column + 1]
    return float(np.pi / 4 * (straight + slanted / 2**0.5))


def _hull_area(cell: Array) -> int:
    mirrored = np.ascontiguousarray(cell[:, ::-1])
    return cell.size - _left_of_hull(cell) - _left_of_hull(mirrored)


@kernel
def _left_of_hull(cell: Array) -> int:
    """Count the pixels to the left of the hull around the midpoints of the cell's pixels' sides."""
    # Corners are in half pixels, so that all is exact.
    ys, xs = np.empty(3 * len(cell), np.int64), np.empty(3 * len(cell), np.int64)
    count = 0
    for row in range(len(cell)):
        first = 0
        while first < cell.shape[1] and not cell[row, first]:
            first += 1
        if first == cell.shape[1]:
            continue
        for side in range(-1, 2):
            y, x = 2 * row + side, 2 * first + abs(side) - 1
            while count > 1:
                last, before = count - 1, count - 2
                if (xs[last] - xs[before]) * (y - ys[before]) < (x - xs[before]) * (ys[last] - ys[before]):
                    break
                count -= 1
            ys[count], xs[count] = y, x
            count += 1
    outside = corner = 0
    for row in range(len(cell)):
        while ys[corner + 1] <= 2 * row:
            corner += 1
        rise, run = ys[corner + 1] - ys[corner], xs[corner + 1] - xs[corner]
        outside -= -(xs[corner] * rise + run * (2 * row - ys[corner])) // (2 * rise)
    return outside
