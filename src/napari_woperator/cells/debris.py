"""Telling cells from what only lies among them."""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.cells.regions import Contacts, Moments, on_edge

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
    cuts = np.concatenate([*Contacts.of(labels).sides, *rim])
    owner = labels.ravel()[cuts]
    length = np.sqrt(moments.area * moments.elongation)
    breadth = length / moments.elongation
    rows, columns = np.divmod(cuts, width)
    along = ((rows + 1j * columns - moments.centre[owner]) * moments.axis[owner].conj()).real
    ends = [np.bincount(owner[sign * along > 0.3 * length[owner]], minlength=len(length)) for sign in (1, -1)]
    slender = (moments.elongation > 1.3) & (breadth < 0.7 * np.sqrt(typical))
    return np.asarray(slender & (np.minimum(*ends) > 0.7 * breadth))
