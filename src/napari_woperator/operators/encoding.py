"""Turning pixels of any type into the 8-bit codes that an operator reads."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.operators.lighting import Light, Units, as_kernel_input

BACKGROUND_CODE = 200
"""The code of the background colour where lighting is corrected."""

# Whole-numbered pixels never fall on this rounding boundary, so every data type rounds alike.
_HALF = 0.501


class Encoding(BaseModel):
    """``code = gain * pixel / reference + offset``, rounded and clipped to 0..255."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    lighting: bool
    """Whether the reference is each image's background colour, or else the full scale."""
    gain: Annotated[float, Field(gt=0, lt=1e30)]
    offset: Annotated[float, Field(gt=-1e30, lt=1e30)]
    full_scale: Annotated[float, Field(ge=1)]
    units: Units

    @classmethod
    def relative(cls, lights: Sequence[Light]) -> Self:
        """Divide by the background colour, and stretch the codes if all images are faint."""
        contrast = max(1 - light.lowest / (max(light.background) or 1) for light in lights)
        gain = BACKGROUND_CODE * _stretch(contrast * 1.25)
        return cls(lighting=True, gain=gain, offset=BACKGROUND_CODE - gain, full_scale=1, units="fraction")

    @classmethod
    def spanning(cls, lights: Sequence[Light]) -> Self:
        """Spread the images' range over the codes, with room for darker and brighter images."""
        nominal = cls._unit(lights)
        lowest = min(light.lowest / nominal._scale_of(light) for light in lights)
        highest = max(light.highest / nominal._scale_of(light) for light in lights)
        gain = 220 / (highest - lowest or 1)
        return nominal.model_copy(update={"gain": gain, "offset": 10 - gain * lowest})

    @classmethod
    def nominal(cls, lights: Sequence[Light]) -> Self:
        """Keep 8-bit values as they are, and double them while the images fit in half the range."""
        if min(light.lowest for light in lights) < 0:
            return cls.spanning(lights)
        nominal = cls._unit(lights)
        highest = max(light.highest / nominal._scale_of(light) for light in lights)
        return nominal.model_copy(update={"gain": 255.0 * _stretch(highest)})

    @classmethod
    def _unit(cls, lights: Sequence[Light]) -> Self:
        widest = max(lights, key=lambda light: light.full_scale)
        return cls(lighting=False, gain=1, offset=0, full_scale=widest.full_scale, units=widest.units)

    def _scale_of(self, light: Light) -> float:
        # A dim frame from the same camera must not be taken for one with fewer bits.
        same_units = light.units == self.units or (self.full_scale == 1 and light.highest <= 1)
        return self.full_scale if same_units else light.full_scale

    def gains(self, light: Light) -> Array:
        """Return the codes for each unit of pixel value, by channel."""
        if not self.lighting:
            return np.full(len(light.background), self.gain / self._scale_of(light))
        return np.array(
            [self.gain / (value if value > 0 else light.full_scale) for value in light.background]
        )

    def encode(self, pixels: Array, light: Light) -> Array:
        """Turn (rows, columns, channels) pixels under this `light` into (channels, rows, columns) codes."""
        codes = np.empty((pixels.shape[2], *pixels.shape[:2]), np.uint8)
        missing = BACKGROUND_CODE if self.lighting else 0
        flat = as_kernel_input(pixels).reshape(-1)
        _encode(flat, self.gains(light), self.offset + _HALF, missing, codes.reshape(len(codes), -1))
        return codes


def _stretch(share: float) -> int:
    """Return the largest power of two by which this share of the range can grow and still fit."""
    return 1 << min(max(math.floor(-math.log2(share)), 0), 40) if share > 0 else 1


@kernel
def _encode(pixels: Array, gains: Array, offset: float, missing: int, codes: Array) -> None:
    channels, count = codes.shape
    for channel in range(channels):
        gain, row = gains[channel], codes[channel]
        if pixels.itemsize == 1:
            table = np.empty(256, np.uint8)
            for value in range(256):
                table[value] = min(max(value * gain + offset, 0.0), 255.0)
            for pixel in range(count):
                row[pixel] = table[np.uint8(pixels[np.uint64(pixel * channels + channel)])]
        else:
            for pixel in range(count):
                code = pixels[np.uint64(pixel * channels + channel)] * gain + offset
                row[pixel] = min(max(code, 0.0), 255.0) if code == code else missing
