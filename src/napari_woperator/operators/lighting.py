"""What is measured once on a whole plane, outside the operator: its range, background colour and stain."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from napari_woperator.base.images import AnyArray, Array, full_scale, sample_pixels
from napari_woperator.base.kernels import kernel
from napari_woperator.base.tiles import tiles, whole

Units = Literal["fraction", "byte", "count"]

_BRIGHTEST_SHARE = 0.1
_GLIMPSE = 10_000


@dataclass(frozen=True)
class Light:
    """A plane's statistics, in its own pixel values."""

    lowest: float
    highest: float
    full_scale: float
    units: Units
    background: tuple[float, ...]
    """The median colour of the brightest tenth of the pixels."""
    blank: bool
    """Whether all pixels are alike."""
    glimpse: Array = field(compare=False)
    """Some thousands of (pixels, channels), from which the stain is judged."""


def measure_light(plane: AnyArray) -> Light:
    """Measure a (rows, columns, channels) plane. The result does not depend on where in it things lie."""
    pixels = _finite_sample(plane)
    if len(pixels) == 0:
        pixels = np.zeros((1, plane.shape[2]), pixels.dtype)
    lowest, highest = float(pixels.min()), float(pixels.max())
    scale = full_scale(np.array([highest], pixels.dtype))
    is_wide_integer = pixels.dtype.kind in "iu" and pixels.dtype.itemsize == 2
    units: Units = "count" if is_wide_integer or scale > 255 else "byte" if scale == 255 else "fraction"
    brightest = _brightest(as_kernel_input(pixels), lowest, 255 / (highest - lowest or 1))
    middle = brightest.shape[1] // 2
    background = tuple(float(np.sort(channel, kind="stable")[middle]) for channel in brightest)
    glimpse = pixels[:: len(pixels) // _GLIMPSE + 1].copy()
    return Light(lowest, highest, scale, units, background, _is_blank(plane, pixels), glimpse)


def _finite_sample(plane: AnyArray) -> Array:
    """Return the plane's sample of (pixels, channels) without those that hold NaN or infinity."""
    pixels = np.asarray(sample_pixels(plane))
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        return pixels.compress(np.isfinite(pixels).all(axis=1), axis=0)
    return pixels


def as_kernel_input(pixels: Array) -> Array:
    """Return read-only contiguous uint8 or float32, so that a kernel is compiled for two types only."""
    view = np.ascontiguousarray(
        pixels, np.uint8 if pixels.dtype in (np.uint8, np.bool_) else np.float32
    ).view()
    view.flags.writeable = False
    return view


def _is_blank(plane: AnyArray, sample: Array) -> bool:
    colour = sample[0]
    if (sample[::997] != colour).any() or (sample != colour).any():
        return False
    parts = (np.asarray(plane[tile]) for tile in tiles(whole(plane.shape), 2048, 2048))
    return all(((part == colour) | ~np.isfinite(part)).all() for part in parts)


@kernel
def _brightest(pixels: Array, lowest: float, gain: float) -> Array:
    count, channels = pixels.shape
    brightness = np.empty(count, np.uint16)
    flat = pixels.reshape(-1)
    for pixel in range(count):
        total = 0.0
        if channels == 3:  # a fixed stride lets the usual case vectorise
            for channel in range(3):
                total += flat[np.uint64(pixel * 3 + channel)]
        else:
            for channel in range(channels):
                total += flat[np.uint64(pixel * channels + channel)]
        # The odd offset keeps whole-numbered pixels off a rounding boundary in any data type.
        brightness[pixel] = max((total - lowest * channels) * gain + 0.501, 0.0)
    histogram = np.zeros(1 << 16, np.int32)
    for pixel in range(count):
        histogram[brightness[pixel]] += 1
    cut, kept = len(histogram), 0
    while kept < _BRIGHTEST_SHARE * count:
        cut -= 1
        kept += histogram[cut]
    # Noise decides which pixels pass, so a branch would be mispredicted.
    places, found = np.empty(kept + 1, np.uint32), 0
    for pixel in range(count):
        places[found] = pixel
        found += brightness[pixel] >= cut
    chosen = np.empty((channels, kept), pixels.dtype)
    for channel in range(channels):
        for index in range(kept):
            chosen[channel, index] = pixels[places[index], channel]
    return chosen
