"""A simulated painter, who reads the truth and paints short brush strokes inside it."""

import numpy as np
from scipy import ndimage
from skimage.draw import line

BRUSH_RADIUS = 2


def first_strokes(truth, rng):
    """Return strokes that give each class one stroke, and the background a long one across the field."""
    strokes = np.zeros(truth.shape, np.uint8)
    for value in np.unique(truth):
        paint(strokes, truth, truth == value, rng, max(truth.shape) // (2 if value == 0 else 8))
    return strokes


def correct(strokes, truth, result, rng):
    """Add one stroke on the largest patch that `result` has wrong."""
    patches = []
    for value in np.unique(truth):
        wrong, count = ndimage.label((truth == value) & (result != value) & (strokes == 0))
        if count:
            patches.append(wrong == np.bincount(wrong.ravel())[1:].argmax() + 1)
    if patches:
        paint(strokes, truth, max(patches, key=np.count_nonzero), rng, max(truth.shape) // 8)


def paint(strokes, truth, patch, rng, length):
    """Paint through a deep point of the patch, in the direction that stays in it longest."""
    box = ndimage.find_objects(patch.view(np.uint8))[0]
    strokes, truth, patch = strokes[box], truth[box], patch[box]
    depth = ndimage.distance_transform_cdt(np.pad(patch, 1))[1:-1, 1:-1]
    centre = rng.choice(np.argwhere(depth >= 0.5 * depth.max()))
    paths = []
    for angle in rng.uniform(0, np.pi, 4):
        half = np.round(length / 2 * np.array([np.sin(angle), np.cos(angle)])).astype(int)
        points = np.array(line(*(centre - half), *(centre + half))).T
        points = points[((points >= 0) & (points < patch.shape)).all(axis=1)]
        paths.append(points[depth[*points.T] >= min(BRUSH_RADIUS + 2, depth[*centre])])
    brush = np.zeros(patch.shape, bool)
    brush[*max(paths, key=len).T] = True
    strokes[ndimage.binary_dilation(brush, iterations=BRUSH_RADIUS) & patch] = truth[*centre] + 1
