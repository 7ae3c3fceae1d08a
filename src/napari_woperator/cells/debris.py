"""Telling cells from what only lies among them."""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.cells.outlines import Outlines
from napari_woperator.cells.regions import Moments, on_edge

_SPECK = 0.25
"""Platelets and dirt have less than this share of a typical cell's area."""
_SLIVER = 0.35
"""With less than this share inside the image, a cell at the edge belongs to the next field."""
_MIN_PIXELS = 12


def find_debris(labels: Array, moments: Moments, typical: float | Array) -> Array:
    """Say for each label whether it is a speck, a sliver at the edge, or a length of a hair or a pointer."""
    least = typical * np.where(on_edge(labels, len(moments.area)), _SLIVER, _SPECK)
    return np.asarray((moments.area < np.maximum(least, _MIN_PIXELS)) | _is_rod(labels, moments, typical))


def _is_rod(labels: Array, moments: Moments, typical: float | Array) -> Array:
    """A sickle cell tapers. A rod is cut off at full width at both ends, by other objects or by the edge."""
    height, width = labels.shape
    rim = [np.arange(width), np.arange(width) + labels.size - width]
    rim += [np.arange(height) * width, np.arange(height) * width + width - 1]
    outlines = Outlines.of(labels)
    pixels = np.concatenate([outlines.inner, *rim])
    is_cut = np.append(labels.ravel()[outlines.outer] > 0, np.ones(2 * (height + width), bool))
    owner = labels.ravel()[pixels]
    rows, columns = np.divmod(pixels, width)
    offsets = (rows + 1j * columns - moments.centre[owner]) * moments.axis[owner].conj()
    length = np.sqrt(moments.area * moments.elongation)
    far = is_cut & (np.abs(offsets.real) > 0.3 * length[owner])
    ends = [np.bincount(owner[far & (sign * offsets.real > 0)], minlength=len(length)) for sign in (1, -1)]
    bulge = np.zeros(len(length))
    np.maximum.at(bulge, owner, np.abs(offsets.imag))
    slender = (moments.elongation > 1.3) & (bulge < 0.45 * np.sqrt(typical))
    return np.asarray(slender & (np.minimum(*ends) > 0.7 * length / moments.elongation))
