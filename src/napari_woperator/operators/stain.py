"""Noticing an image whose stain is unlike that of the training images."""

from collections.abc import Sequence

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.operators.lighting import finite_sample
from napari_woperator.operators.source import Source

PALETTE_SHAPE = 32, 32, 32
"""A colour is red, green and blue in twentieths of the background's, numbered as a cell of this grid."""

_STEPS = 20
_PIXELS = 10_000
_RARE = 0.002
_NEAR = 2
_MOST_UNSEEN = 0.06


def common_colours(source: Source) -> set[int]:
    """Return the colours of a training image's stained pixels, without the rarest."""
    colours, shares = _stained(source)
    return set(colours[shares >= _RARE].tolist())


def is_unfamiliar(source: Source, palette: Sequence[int]) -> bool:
    """Say whether a fair share of the stained pixels is far from every colour of the palette."""
    if not palette:
        return False
    colours, shares = _stained(source)
    apart = sum(
        abs(found[:, np.newaxis] - known)
        for found, known in zip(
            *(np.unravel_index(cells, PALETTE_SHAPE) for cells in (colours, palette)), strict=True
        )
    )
    return bool(shares[np.min(apart, axis=1) > _NEAR].sum() > _MOST_UNSEEN)


def _stained(source: Source) -> tuple[Array, Array]:
    """Return the stained pixels' colours and each one's share. Only an RGB image has any."""
    background = np.array(source.light.background)
    if len(background) != 3 or background.min() <= 0:
        return np.empty(0, np.intp), np.empty(0)
    pixels = finite_sample(source.plane)
    colours = pixels[:: len(pixels) // _PIXELS + 1] / background
    brightness = colours @ np.full(3, 1 / 3)
    # The lower bound leaves out dirt and the dark surround of an eyepiece.
    stained = np.round(colours[(brightness > 0.13) & (brightness < 0.9)].T * _STEPS).astype(np.intp)
    cells, counts = np.unique(
        np.ravel_multi_index(tuple(stained), PALETTE_SHAPE, mode="clip"), return_counts=True
    )
    # A few specks on a bare slide are not a stain.
    return cells, counts / max(counts.sum(), 0.05 * len(colours))
