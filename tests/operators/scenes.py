"""Small drawn images with exact truth."""

import numpy as np
from skimage.draw import disk

PLASMA, CYTOPLASM, NUCLEUS = (215, 210, 205), (185, 150, 190), (100, 60, 150)


def scene(seed=0, shape=(96, 128), cells=4):
    """Return an RGB image of cells with nuclei, and its mask of 0, 1 and 2."""
    rng = np.random.default_rng(seed)
    mask = np.zeros(shape, np.uint8)
    centres = rng.uniform((0, 0), shape, (cells, 2))
    for value, radius in ((1, 16), (2, 8)):
        for centre in centres:
            mask[disk(centre, radius, shape=shape)] = value
    image = np.array([PLASMA, CYTOPLASM, NUCLEUS])[mask] + rng.normal(0, 3, (*shape, 3))
    return image.round().astype(np.uint8), mask


def strokes_of(mask, every=12):
    """Return thin lines across the mask, in stroke numbers."""
    strokes = np.zeros_like(mask)
    strokes[every // 2 :: every] = mask[every // 2 :: every] + 1
    return strokes


def agreement(first, second):
    return np.mean(np.asarray(first) == np.asarray(second))
