"""Running a whole-image method on each plane of a stack, within what memory allows."""

import math
from collections.abc import Callable

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import AnyArray, Array
from napari_woperator.base.progress import Progress, steps

_MAX_PLANE_PIXELS = 120_000_000
"""A method needs up to 40 bytes a pixel. The largest phone photographs fit."""
_MAX_STACK_PIXELS = 2_000_000_000


def check_size(stack: AnyArray, job: str) -> None:
    """Refuse a stack whose planes, or whose result, would not fit in memory. Nothing is read."""
    for what, pixels, limit in (
        ("a plane", math.prod(stack.shape[-3:-1]), _MAX_PLANE_PIXELS),
        ("a stack", math.prod(stack.shape[:-1]), _MAX_STACK_PIXELS),
    ):
        if pixels > limit:
            raise InputError(
                f"{job} works in memory, and {what} of {pixels / 1e6:,.0f} megapixels is over its limit of "
                f"{limit / 1e6:,.0f}. Crop the image, or train an operator: those work tile by tile."
            )


def each_plane(
    function: Callable[[Array, tuple[int, ...], Progress], Array],
    stack: AnyArray,
    job: str,
    progress: Progress,
) -> Array:
    """Stack ``function(plane, index, progress)`` over the planes, reading them one at a time."""
    check_size(stack, job)
    leading = stack.shape[:-3]
    results = [
        function(np.asarray(stack[index]), index, step)
        for index, step in steps(progress, np.ndindex(leading))
    ]
    return np.stack(results).reshape(*leading, *results[0].shape) if leading else results[0]
