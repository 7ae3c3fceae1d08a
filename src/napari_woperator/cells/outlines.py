"""Judging the shape of a cell that a neighbour partly hides, from the part of its outline that shows."""

from dataclasses import dataclass

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.cells.regions import Moments, borders

MAX_HIDDEN = 0.4
"""With more than this share of its outline against other cells, a cell's shape is unknown."""

_LEAST_HIDDEN = 0.05
_ELLIPTICAL = 0.06
_STAIRCASE = 1 / 18
"""The variance that the pixel grid adds to points on a smooth outline."""


@dataclass(frozen=True)
class Outlines:
    """Each step of each cell's outline, as the flat positions of the pixel inside and the one outside."""

    cells: Array
    inner: Array
    outer: Array

    @classmethod
    def of(cls, cells: Array) -> "Outlines":
        """Trace all labels."""
        one, other = borders(cells)
        inner, outer = np.append(one, other), np.append(other, one)
        own = cells.ravel()[inner] > 0
        return cls(cells, inner[own], outer[own])

    def share_against(self, other: Array, count: int) -> Array:
        """Return, for each label below `count`, the share of its outline that borders on non-zero `other`."""
        owner = self.cells.ravel()[self.inner]
        against = np.bincount(owner, other.ravel()[self.outer] != 0, count)
        return np.asarray(against / np.maximum(np.bincount(owner, minlength=count), 1))

    def shapes(self, moments: Moments) -> tuple[Array, Array]:
        """Return the elongation and irregularity of each label.

        The straight cut between two round cells would make both irregular. So where the free part of a
        touching cell's outline follows an ellipse, the measures are taken from that ellipse.
        """
        elongation, irregularity = moments.elongation, moments.irregularity
        hidden = self.share_against(self.cells, len(elongation))
        touching = (hidden > _LEAST_HIDDEN) & (hidden <= MAX_HIDDEN) & (moments.area > 50)
        free = touching[self.cells.ravel()[self.inner]] & (self.cells.ravel()[self.outer] == 0)
        owner = self.cells.ravel()[self.inner[free]]
        rows, columns = np.mean(np.divmod([self.inner[free], self.outer[free]], self.cells.shape[1]), axis=1)
        radius = np.sqrt(np.maximum(moments.area, 1) / np.pi)
        points = (rows + 1j * columns - moments.centre[owner]) / radius[owner]
        ratio, misfit = _fit_ellipses(points, owner, len(elongation))
        strays = np.sqrt(np.maximum(misfit - _STAIRCASE / radius**2, 0))
        fitted = touching & (strays < np.minimum(_ELLIPTICAL, irregularity)) & (ratio < 1.25 * elongation)
        return np.where(fitted, ratio, elongation), np.where(fitted, strays, irregularity)


def _fit_ellipses(points: Array, owner: Array, count: int) -> tuple[Array, Array]:
    """Fit a r² + b rc + c c² + d r + e c = 1 for each owner: the axis ratio, and the radial variance."""
    r, c = points.real, points.imag
    terms = [r * r, r * c, c * c, r, c]
    products = np.array([[np.bincount(owner, one * other, count) for one in terms] for other in terms]).T
    sums = np.array([np.bincount(owner, term, count) for term in terms]).T
    conics = np.linalg.solve(products + 1e-6 * np.eye(5), sums[..., np.newaxis])[..., 0]
    misfit = 1 - (conics * sums).sum(axis=1) / np.maximum(np.bincount(owner, minlength=count), 1)
    mean, spread = conics[:, 0] + conics[:, 2], np.hypot(conics[:, 0] - conics[:, 2], conics[:, 1])
    ratio = np.sqrt(np.abs(mean + spread) / np.maximum(mean - spread, 1e-9))
    return ratio, np.where(mean > spread, misfit / 4, np.inf)
