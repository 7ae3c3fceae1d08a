"""Small masks for the tests of cells."""

import numpy as np

ROWS, COLUMNS = np.mgrid[:160, :240]


def ellipse(row, column, radius=20, stretch=1.0, angle=0.0):
    turned = ((COLUMNS - column) + 1j * (ROWS - row)) * np.exp(-1j * angle)
    return turned.real**2 / stretch + turned.imag**2 * stretch < radius**2


def crescent(row, column, radius=32, thickness=14):
    return ellipse(row, column, radius) & ~ellipse(row, column + thickness, 1.1 * radius)


def lobed(row, column, radius, lobes, depth):
    offset = (COLUMNS - column) + 1j * (ROWS - row)
    return np.abs(offset) < radius * (1 + depth * np.cos(lobes * np.angle(offset)))


NEIGHBOURS = ellipse(135, 30) | ellipse(135, 80) | ellipse(135, 130) | ellipse(135, 180)
"""Four plain cells along the bottom, which set the typical size."""
