"""Random changes to training images: what another day, lamp or camera would do to a smear."""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.operators.encoding import BACKGROUND_CODE, Encoding
from napari_woperator.operators.lighting import Light

_CONTRAST, _CROSSTALK, _GAIN = 0.08, 0.02, 0.03
_EXPOSURES = 1.0, 1.2
_BLOCK = 4096


def recoloured(
    codes: Array, encoding: Encoding, light: Light, rng: np.random.Generator, strength: float = 1
) -> Array:
    """Return codes, which are relative to the background, under another stain and lamp."""
    channels = len(codes)
    # Dividing by the background undoes any exposure but one that saturates the sensor. A faint image, whose
    # codes are stretched, would keep nothing to learn from.
    ceilings = np.full(channels, 255.0)
    if rng.random() < 0.5 and encoding.gain == BACKGROUND_CODE:
        ceilings = encoding.gains(light) * light.full_scale / rng.uniform(*_EXPOSURES, channels)
    stain = np.exp(rng.normal(0, strength * _CONTRAST)) * (
        np.eye(channels) + rng.normal(0, _CROSSTALK, (channels,) * 2)
    )
    gains = np.exp(rng.normal(0, _GAIN) + rng.normal(0, _GAIN / 3, channels))
    matrix = gains[:, np.newaxis] * stain * np.maximum(BACKGROUND_CODE / ceilings, 1)
    offsets = gains * BACKGROUND_CODE * (1 - stain.sum(axis=1))
    numbers = (array.astype(np.float32) for array in (ceilings, matrix, offsets))
    return _transformed(codes.reshape(channels, -1), *numbers).reshape(codes.shape)


@kernel
def _transformed(codes: Array, ceilings: Array, matrix: Array, offsets: Array) -> Array:
    result = np.empty_like(codes)
    totals = np.empty(_BLOCK, np.float32)
    for start in range(0, codes.shape[1], _BLOCK):
        for channel in range(len(codes)):
            out = result[channel, start : start + _BLOCK]
            totals[:] = offsets[channel] + 0.5
            for source in range(len(codes)):
                weight, ceiling = matrix[channel, source], ceilings[source]
                row = codes[source, start : start + _BLOCK]
                for x in range(len(row)):
                    totals[x] += weight * min(np.float32(row[x]), ceiling)
            for x in range(len(out)):
                out[x] = np.int32(min(max(totals[x], np.float32(0)), np.float32(255)))
    return result
