"""The preparation that all four methods share: from any plane to one in which cells are high."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.base.progress import Progress
from napari_woperator.base.threads import bands, thread_map
from napari_woperator.segmenters import cleanup
from napari_woperator.segmenters.blur import blur
from napari_woperator.segmenters.field import round_field
from napari_woperator.segmenters.levels import Levels, sample_step, to_levels
from napari_woperator.segmenters.lighting import enlarge
from napari_woperator.segmenters.settings import SegmenterSettings
from napari_woperator.segmenters.survey import Survey, excess, survey
from napari_woperator.segmenters.thresholds import class_means

_TOLERATED_NOISE = 0.1
"""As a share of the cells' contrast."""


@dataclass(frozen=True)
class Prepared:
    """A plane ready for a method, with what its clean-up needs."""

    density: Array
    """float32, near 0 on the background and 1 on a typical cell. For the plain method it spans 0 to 1."""
    valid: Array | None
    """The finite pixels inside the field, or ``None`` if that is all of them."""
    diameter: float
    blank: bool
    """Whether nothing stands out from the noise."""
    settings: SegmenterSettings
    levels: Levels
    survey: Survey
    to_density: Callable[[float], float]
    """Converts a grey value in the image's own units."""

    def values(self) -> Array:
        """Return the densities of the valid pixels."""
        return self.density if self.valid is None else self.density[self.valid]

    def phases(self) -> tuple[float, float]:
        """Return the mean densities of background and cells, as Otsu's threshold parts them."""
        step = sample_step(self.density.shape)
        sample = self.density[::step, ::step]
        means = class_means(sample if self.valid is None else sample[self.valid[::step, ::step]])
        return (float(means[0]), float(means[1])) if len(means) == 2 else (float(means[0]), means[0] + 1.0)

    def clean(self, mask: Array) -> Array:
        """Return a method's boolean mask after the clean-up steps that are switched on."""
        if self.valid is not None:
            mask = mask & self.valid
        diameter = self.settings.cell_diameter
        if diameter is None and (self.settings.fill_pallor or self.settings.drop_specks):
            diameter = cleanup.typical_diameter(mask)
        if diameter and self.settings.fill_pallor:
            mask = cleanup.fill_pallor(mask, self.density, diameter)
        if diameter and self.settings.drop_specks:
            mask = cleanup.drop_specks(mask, diameter, self.settings.speck_size)
        return mask


def prepare(plane: Array, settings: SegmenterSettings, progress: Progress) -> Prepared:
    """Prepare one (rows, columns, channels) plane."""
    levels = to_levels(plane)
    progress(0.2)
    valid = round_field(levels) if settings.find_field else None
    if levels.finite is not None:
        valid = levels.finite if valid is None else valid & levels.finite
    step = sample_step(plane.shape)
    small = levels.values[::step, ::step].astype(np.float32)
    sampled = np.ones(small.shape[:2], bool) if valid is None else valid[::step, ::step].copy()
    found = survey(small, sampled, settings)
    progress(0.7)
    density = np.empty(plane.shape[:2], np.float32)

    def convert(rows: slice) -> None:
        light = enlarge(found.light, step, 0, rows, plane.shape[1])
        density[rows] = excess(_mix(levels.values[rows], found.weights), light, found.dark) / found.contrast
        if valid is not None:
            density[rows] *= valid[rows]

    thread_map(convert, bands(len(plane), 64))
    diameter = settings.cell_diameter or found.diameter * step
    # A Gaussian divides white noise by 2 sqrt(pi) sigma.
    sigma = min(found.noise / found.contrast / _TOLERATED_NOISE / (2 * math.sqrt(math.pi)), diameter / 10)
    if settings.denoise and sigma > 0.35:
        density = blur(density, max(sigma, 0.6))
    if settings.cap_contrast:
        np.clip(density, -0.25, 1.1, out=density)
    low, span = 0.0, 1.0
    if settings.plain:
        low, span = float(density.min()), float(np.ptp(density)) or 1.0
        density = (density - low) / span

    def to_density(value: float) -> float:
        level = np.array((value - levels.zero) * levels.gain)
        light = float(np.median(found.light[sampled]))
        return (float(excess(level, light, found.dark)) / found.contrast - low) / span

    progress(1)
    return Prepared(density, valid, diameter, found.blank, settings, levels, found, to_density)


@kernel
def _mix(values: Array, weights: Array) -> Array:
    rows, columns, channels = values.shape
    grey = np.zeros(rows * columns, np.float32)
    flat = values.ravel()
    if channels == 3:  # a fixed stride lets the usual case vectorise
        red, green, blue = weights[0], weights[1], weights[2]
        for pixel in range(len(grey)):
            grey[pixel] = red * flat[3 * pixel] + green * flat[3 * pixel + 1] + blue * flat[3 * pixel + 2]
    else:
        for pixel in range(len(grey)):
            for channel in range(channels):
                grey[pixel] += weights[channel] * flat[channels * pixel + channel]
    return grey.reshape(rows, columns)
