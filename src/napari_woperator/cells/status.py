"""Which objects are whole red cells whose shape can be judged, and why the others are not."""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.cells.debris import find_debris
from napari_woperator.cells.outlines import MAX_HIDDEN, Outlines
from napari_woperator.cells.regions import Moments, on_edge, typical_area

_LARGE = 1.3
_CLUMP_SIZE = 2.2
_LEAST_FOR_HUE = 10
_ODD_HUE = np.radians(12)


def find_status(
    outlines: Outlines,
    moments: Moments,
    white: Array,
    odd_hue: Array,
    field: Array | None,
    cell_area: float | None,
) -> Array:
    """Return the status of each label from 0. `white` and `odd_hue` have an entry for each too."""
    cells, count = outlines.cells, len(moments.area)
    hidden = outlines.share_against(cells, count)
    cut_off = on_edge(cells, count)
    if field is not None:
        cut_off |= outlines.share_against(~field, count) > 0
    red_area, white_area = (
        typical_area(Moments(moments.sums[kind]), cut_off[kind]) for kind in (~white, white)
    )
    typical = np.where(white, white_area, cell_area or red_area)
    debris = find_debris(cells, moments, typical)
    size = moments.area / np.maximum(typical, 1)
    large = size > _LARGE
    # Two cells that could not be parted would pass for one elongated cell, but they are a whole cell wide.
    pair = large & (moments.elongation > 1.5) & (size > 0.68 * moments.elongation)
    white = white | (odd_hue & large & (moments.elongation < 1.5) & (moments.irregularity < 0.08))
    clump = pair | (size > _CLUMP_SIZE) | (hidden > MAX_HIDDEN)
    return np.select(
        [cut_off, debris, white, odd_hue, clump], ["border", "debris", "white", "debris", "clump"], "counted"
    )


def find_odd_hues(colours: Array, areas: Array, background: Array) -> Array:
    """Say which objects are stained unlike most: white cells, platelet clusters and dirt.

    Only the direction of the optical density counts, so a dense sickle cell is not odd for being dark.
    """
    if len(colours) < _LEAST_FOR_HUE or not (np.all(colours > 0) and np.all(background > 0)):
        return np.zeros(len(colours), bool)
    density = np.log(background / colours)
    usual = np.quantile(density, 0.5, axis=0, weights=areas, method="inverted_cdf")
    along = density @ usual
    angles = np.arctan2(np.sqrt(np.maximum((density**2).sum(axis=1) * (usual @ usual) - along**2, 0)), along)
    spread = np.quantile(angles, 0.75, weights=areas, method="inverted_cdf")
    return np.asarray(angles > max(_ODD_HUE, 3.5 * spread))
