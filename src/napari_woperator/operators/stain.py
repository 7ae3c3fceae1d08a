"""Noticing an image whose stain is unlike that of the training images."""

from collections.abc import Sequence

import numpy as np

from napari_woperator.operators.lighting import finite_sample
from napari_woperator.operators.source import Source

Stain = tuple[float, ...]

_PIXELS = 20_000
_LEAST_DENSITY, _MOST_DENSITY = 0.1, 2.0
_UNFAMILIAR_DEGREES = 9


def measure_stain(source: Source) -> Stain:
    """Return the direction of the stained pixels' median optical density, which exposure does not turn.

    It is empty for a grey image and for one with nothing stained.
    """
    background = np.array(source.light.background)
    if len(background) < 2 or background.min() <= 0:
        return ()
    pixels = finite_sample(source.plane)
    density = -np.log(np.maximum(pixels[:: len(pixels) // _PIXELS + 1] / background, 1e-3))
    strength = density.mean(axis=1)
    # The upper bound leaves out dirt and the dark surround of an eyepiece.
    stained = density[(strength > _LEAST_DENSITY) & (strength < _MOST_DENSITY)]
    if len(stained) < 0.01 * len(density) + 1:
        return ()
    direction = np.median(stained / np.linalg.norm(stained, axis=1, keepdims=True), axis=0)
    return tuple(np.round(direction / (np.linalg.norm(direction) or 1), 3).tolist())


def is_unfamiliar(stain: Stain, known: Sequence[Stain]) -> bool:
    """Say whether a stain is far from every known one."""
    if not stain or not known:
        return False
    nearest = min(np.linalg.norm(np.subtract(stain, other)) for other in known)
    return bool(np.degrees(nearest) > _UNFAMILIAR_DEGREES)
