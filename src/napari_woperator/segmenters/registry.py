"""The table of segmenters, and running one on an image of any layout."""

import math
from typing import Any

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import AnyArray, Array, ChannelAxis, as_array, as_stack, map_planes
from napari_woperator.base.progress import Progress, portion, silent
from napari_woperator.segmenters.method import Run, Segmenter, Watcher
from napari_woperator.segmenters.otsu import OTSU
from napari_woperator.segmenters.preparation import prepare

SEGMENTERS: dict[str, Segmenter] = {"otsu": OTSU}


def segment(
    image: AnyArray,
    method: str = "otsu",
    *,
    channel_axis: ChannelAxis = "auto",
    progress: Progress = silent,
    **settings: Any,
) -> Array:
    """Return 1 on cells and 0 on the background."""
    segmenter = SEGMENTERS[method]
    chosen = segmenter.Settings.parse(**settings).effective()

    def one(plane: Array, report: Progress) -> Array:
        prepared = prepare(plane, chosen, portion(report, 0, 0.3))
        if prepared.blank:
            return np.zeros(plane.shape[:2], np.uint8)
        return segmenter.run(prepared, chosen, Run(None, report, lambda mask: None))

    return map_planes(one, as_stack(image, channel_axis), segmenter.title, progress)


def find_field(image: AnyArray, *, channel_axis: ChannelAxis = "auto") -> Array:
    """Return a boolean mask of the round field of an eyepiece photograph: all true if there is no surround."""
    from napari_woperator.segmenters.field import round_field
    from napari_woperator.segmenters.levels import to_levels

    def one(plane: Array, report: Progress) -> Array:
        field = round_field(to_levels(plane))
        return np.ones(plane.shape[:2], bool) if field is None else field

    return map_planes(one, as_stack(image, channel_axis), "Finding the field")
