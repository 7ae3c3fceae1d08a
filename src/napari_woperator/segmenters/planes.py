"""Running a whole-image method on each plane of a stack, within what memory allows."""

import math
from collections.abc import Callable

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import AnyArray, Array, map_planes
from napari_woperator.base.progress import Progress

MAX_PLANE_PIXELS = 120_000_000
"""A method needs up to 40 bytes a pixel. The largest phone photographs fit."""
MAX_STACK_PIXELS = 2_000_000_000


def each_plane(
    function: Callable[[Array, tuple[int, ...], Progress], Array],
    stack: AnyArray,
    job: str,
    progress: Progress,
) -> Array:
    """Stack ``function(plane, index, progress)`` over the planes, reading them one at a time."""
    pixels = math.prod(stack.shape[:-1])
    if stack.ndim > 3 and pixels > MAX_STACK_PIXELS:
        raise InputError(
            f"{job} keeps its result in memory, and this stack of {pixels / 1e6:,.0f} megapixels is over the limit "
            f"of {MAX_STACK_PIXELS / 1e6:,.0f}. Take fewer planes, or train an operator: those work tile by tile."
        )
    indices = np.ndindex(stack.shape[:-3])
    return map_planes(
        lambda plane, report: function(plane, next(indices), report),
        stack,
        job,
        progress,
        limit=MAX_PLANE_PIXELS,
    )
