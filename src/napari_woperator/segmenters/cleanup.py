"""The clean-up that follows every method: filling central pallor and dropping specks."""

import math

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.segmenters.components import Components, find_runs
from napari_woperator.segmenters.thresholds import weighted_quantile

_ROUND = 1.17
"""The most pointedness of a pallor. The gap between touching cells has cusps."""
_TINT = 0.2
"""A hole with this share of a cell's density still holds haemoglobin. A gap is bare glass."""


def typical_diameter(mask: Array) -> float:
    """Estimate the cells' diameter in pixels from the chords across them. Clumps lengthen only the long ones."""
    holes = Components(~mask, diagonal=False)
    solid = mask.copy()
    holes.paint(solid, ~holes.on_border() & (holes.pointedness() < _ROUND), True)
    step = max(min(mask.shape) // 128, 1)
    runs = [find_runs(lines[::step]) for lines in (solid, solid.T)]
    chords = np.concatenate([stops - starts for _, starts, stops in runs])
    # A quarter of a disc's area lies on chords shorter than 0.77 of its diameter.
    return weighted_quantile(chords, chords, 0.25) / 0.77 if len(chords) else 1.0


def fill_pallor(mask: Array, density: Array, diameter: float) -> Array:
    """Fill the holes that are smaller than a cell and round, tinted or within one cell's outline."""
    holes = Components(~mask, diagonal=False)
    sizes = holes.areas / _disc_area(diameter)
    closed = ~holes.on_border()
    solid = mask.copy()
    holes.paint(solid, closed, True)
    tinted = holes.means(density) > _TINT
    rounded = (holes.pointedness() < _ROUND) & (sizes < 0.8)
    pallor = closed & (sizes < 1.5) & (tinted | rounded | _in_one_cell(holes, solid, diameter))
    filled = mask.copy()
    holes.paint(filled, pallor | (tinted & (sizes < 0.3)), True)
    return filled


def _in_one_cell(holes: Components, solid: Array, diameter: float) -> Array:
    """Say which holes have open background on most sides, a little past a cell's radius from their centre."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    rows, columns = (
        np.clip(np.rint(centre[:, np.newaxis] + 0.7 * diameter * direction), 0, length - 1).astype(np.intp)
        for centre, direction, length in zip(
            holes.centres, (np.sin(angles), np.cos(angles)), solid.shape, strict=True
        )
    )
    return np.asarray(solid[rows, columns].mean(axis=1) < 0.4)


def drop_specks(mask: Array, diameter: float, size: float) -> Array:
    """Remove the objects with less than `size` of a cell's area, or half of that if the image cuts them."""
    objects = Components(mask, diagonal=True)
    smallest = size * _disc_area(diameter) * np.where(objects.on_border(), 0.5, 1)
    kept = mask.copy()
    objects.paint(kept, objects.areas < smallest, False)
    return kept


def _disc_area(diameter: float) -> float:
    return math.pi * diameter**2 / 4
