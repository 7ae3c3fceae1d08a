"""Cutting a plane into tiles, and reading a tile with the margin that a window needs."""

import numpy as np

from napari_woperator.base.images import AnyArray, Array
from napari_woperator.base.threads import bands

Region = tuple[slice, slice]
"""Rows and columns, each with an explicit start and stop."""


def whole(shape: tuple[int, ...]) -> Region:
    """Return the region that covers a plane."""
    return slice(0, shape[0]), slice(0, shape[1])


def shape_of(region: Region) -> tuple[int, int]:
    """Return a region's rows and columns."""
    return region[0].stop - region[0].start, region[1].stop - region[1].start


def tiles(region: Region, rows: int, columns: int) -> list[Region]:
    """Cover `region` with nearly equal tiles of at most `rows` by `columns`."""
    down, across = (
        [
            slice(span.start + band.start, span.start + band.stop)
            for band in bands(span.stop - span.start, size)
        ]
        for span, size in zip(region, (rows, columns), strict=True)
    )
    return [(row, column) for row in down for column in across]


def grown(region: Region, margin: int, shape: tuple[int, ...]) -> Region:
    """Return `region` with a margin, cut at the edges of a plane of this shape."""
    rows, columns = (
        slice(max(span.start - margin, 0), min(span.stop + margin, length))
        for span, length in zip(region, shape, strict=False)
    )
    return rows, columns


def relative(region: Region, outer: Region) -> Region:
    """Return where `region` lies in an array that covers `outer`."""
    rows, columns = (
        slice(span.start - origin.start, span.stop - origin.start)
        for span, origin in zip(region, outer, strict=True)
    )
    return rows, columns


def read_with_margin(plane: AnyArray, region: Region, margin: int) -> Array:
    """Read `region` and a full margin around it. Past its edges the plane is mirrored."""
    inside = grown(region, margin, plane.shape)
    missing = [
        (margin - (span.start - read.start), margin - (read.stop - span.stop))
        for span, read in zip(region, inside, strict=True)
    ]
    pixels = np.asarray(plane[inside])
    if not any(map(any, missing)):
        return pixels
    return np.pad(pixels, missing + [(0, 0)] * (pixels.ndim - 2), mode="symmetric")
