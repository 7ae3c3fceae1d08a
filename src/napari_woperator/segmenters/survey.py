"""What is learnt from a small copy of the image: the phase, the channel weights, the light and the cells' size."""

from dataclasses import dataclass

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import Array
from napari_woperator.segmenters.blur import blur
from napari_woperator.segmenters.cleanup import fill_pallor, typical_diameter
from napari_woperator.segmenters.lighting import first_light, local_mean
from napari_woperator.segmenters.phase import cells_are_dark
from napari_woperator.segmenters.settings import SegmenterSettings
from napari_woperator.segmenters.thresholds import weighted_quantile

_ROUNDS = 3


@dataclass(frozen=True)
class Survey:
    """Sizes are in pixels of the small copy; `contrast` and `noise` are in the units of `excess`."""

    dark: bool
    weights: Array
    light: Array
    contrast: float
    noise: float
    diameter: float
    blank: bool


def excess(grey: Array, light: Array | float, dark: bool) -> Array:
    """Return how far pixels stand out: the share of the light that they absorb, or the light that they add."""
    return np.asarray(1 - grey / np.maximum(light, np.float32(1)) if dark else (grey - light) / 65535)


def survey(small: Array, valid: Array, settings: SegmenterSettings) -> Survey:
    """Alternate between finding the cells under the present light and the light between the present cells."""
    weights = _chosen_weights(settings.channel, small.shape[2])
    grey = small @ weights
    dark = cells_are_dark(grey, valid) if settings.phase == "auto" else settings.phase == "dark"
    background = None
    for _ in range(_ROUNDS + 1 if settings.flatten else 2):
        smooth = _smooth(grey, valid)
        light = first_light(smooth, valid, dark) if settings.flatten else _even_light(smooth, valid, dark)
        if background is not None and settings.flatten:
            light += local_mean(smooth - light, background, max(0.7 * diameter, 3))  # type: ignore[has-type] # noqa: F821
        signal = excess(smooth, light, dark)
        threshold = _edge_level(signal, valid)
        cells = valid & (signal > threshold)
        if not cells.any() or not (valid & ~cells).any():
            return Survey(dark, weights, light, 1, 0, 1, blank=True)
        floor, ceiling = (float(np.median(signal[part][::3])) for part in (valid & ~cells, cells))
        diameter = typical_diameter(cells)
        filled = fill_pallor(cells, (signal - floor) / (ceiling - floor), diameter)
        clear = valid & (blur(filled, 1) < 0.1)
        first = background is None
        background = clear if clear.sum() > 0.02 * valid.sum() else valid & ~cells
        if first and settings.channel == "auto" and len(weights) > 1:
            weights = _contrast_weights(small, cells, background, diameter, dark)
            grey = small @ weights
    raw = excess(grey, light, dark)
    rest = raw[background][::3]
    noise = 1.48 * float(np.median(np.abs(rest - np.median(rest))))
    contrast = ceiling - floor
    relative = contrast if dark else contrast * 65535 / max(float(light.mean()), 1)
    blank = contrast < 0.8 * noise or (relative < 0.02 and contrast < 5 * noise)
    return Survey(dark, weights, light, ceiling, noise, diameter, blank)


def _chosen_weights(channel: int | str, channels: int) -> Array:
    if isinstance(channel, str):
        return np.full(channels, 1 / channels, np.float32)
    return np.eye(channels, dtype=np.float32)[channel]


def _smooth(grey: Array, valid: Array) -> Array:
    return blur(grey, 0.8) if valid.all() else blur(grey * valid, 0.8) / (blur(valid, 0.8) + np.float32(1e-9))


def _even_light(grey: Array, valid: Array, dark: bool) -> Array:
    return np.full_like(grey, np.quantile(grey[valid], 0.8 if dark else 0.2))


def _edge_level(signal: Array, valid: Array) -> float:
    """Return the median level of the edges, in which a large nucleus or a lump of dirt has only its outline's say."""
    down, across = signal[2::2, 1:-1:2] - signal[:-2:2, 1:-1:2], signal[1:-1:2, 2::2] - signal[1:-1:2, :-2:2]
    inside = valid[2::2, 1:-1:2] & valid[:-2:2, 1:-1:2] & valid[1:-1:2, 2::2] & valid[1:-1:2, :-2:2]
    slopes = np.hypot(down, across)[inside]
    if slopes.any():
        strengths = np.maximum(slopes - 3 * np.quantile(slopes, 0.2), 0)
        if strengths.any():
            return weighted_quantile(signal[1:-1:2, 1:-1:2][inside], strengths, 0.5)
    return float(signal[valid].mean())


def _contrast_weights(small: Array, cells: Array, background: Array, diameter: float, dark: bool) -> Array:
    """Weigh each channel by the square of the cells' median contrast with the background beside them."""
    contrasts = np.zeros(small.shape[2], np.float32)
    for channel in range(len(contrasts)):
        plane = small[..., channel]
        rise = (plane - local_mean(plane, background, max(diameter, 3)))[cells][::3]
        contrasts[channel] = max(np.median(-rise if dark else rise), 1e-3)
    return np.asarray(contrasts**2 / (contrasts**2).sum())
