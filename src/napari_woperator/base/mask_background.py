"""Telling which value of a set of masks is the background, when it may not be black."""

from collections.abc import Sequence

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.mask_tones import WHITE

_TIP_WINDOW = 7
_TIP_SHARE = 0.28


def find_background(masks: Sequence[Array], values: Array) -> int:
    """Return the background of masks that hold the sorted grey `values`. In doubt it is 0."""
    planes = [plane for mask in masks for plane in mask.reshape(-1, *mask.shape[-2:])]
    border = np.concatenate([edge for p in planes for edge in (p[0], p[-1], p[:, 0], p[:, -1])])
    found, counts = np.unique(border, return_counts=True)
    commonest, share = int(found[counts.argmax()]), counts.max() / border.size
    if len(values) < 2 or share <= 0.5:
        return 0
    if values[0] != 0:
        return commonest
    return WHITE if commonest == WHITE and (share >= 0.9 or _white_surrounds(planes)) else 0


def _white_surrounds(planes: Sequence[Array]) -> bool:
    """Tell dark cells on white from crowded white cells on black, which also cover most of the border.

    Either way the dark parts are many islands. But cells are rounded, and the gaps between them end in tips.
    """
    from scipy import ndimage

    pieces, tips = np.zeros(2), np.zeros(2)
    for plane in planes:
        for side, phase in enumerate((plane != WHITE, plane == WHITE)):
            pieces[side] += ndimage.label(phase)[1]
            company = ndimage.uniform_filter(phase, _TIP_WINDOW, output=np.float32)
            tips[side] += np.count_nonzero(phase & (company < _TIP_SHARE))
    return bool(pieces[0] > 2 * pieces[1] and tips[0] <= tips[1])
