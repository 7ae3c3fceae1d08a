"""Reading TIFF: plain, OME, ImageJ, and the pyramids of slide scanners."""

import math
import re
import struct
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import MAX_PIXELS, AnyArray, Array, is_lazy
from napari_woperator.io.image_file import (
    SOFTWARE,
    ImageFile,
    arranged,
    axis_order,
    channel_axis_of,
    check_size,
    micrometres,
    palette_mask,
    reading,
)
from napari_woperator.io.lazy import lazy_pixels

_MOST_BYTES_AT_ONCE = 128 << 20
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
"""Their decoder turns YCbCr into RGB."""
_COARSEST_MICROSCOPE = 10.0
"""Micrometres. A plain resolution tag above this, such as 72 or 300 dpi, describes a screen or a printer."""


def is_tiff_slide(path: Path) -> bool:
    """Say whether the file is read lazily."""
    with reading(path), tifffile.TiffFile(path) as tiff:
        return _is_slide(tiff.series[0])


def _is_slide(series: Any) -> bool:
    return bool(series.is_pyramidal or series.nbytes > _MOST_BYTES_AT_ONCE)


def open_tiff(path: Path, *, as_mask: bool) -> ImageFile:
    """Read the first image at full resolution, lazily if it is a pyramid or large."""
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        page = series.keyframe
        _check_whole(tiff, page)
        if _is_slide(series):
            pixels = lazy_pixels(path, _open_stored, series.axes)
        else:
            pixels = arranged(series.asarray(), axis_order(series.shape, series.axes))
        channel_axis = channel_axis_of(series.shape, series.axes)
        is_labels = page.software == SOFTWARE
        if not (as_mask and is_labels):
            pixels = _as_seen(pixels, page, as_mask)
        return ImageFile(path, pixels, channel_axis, _pixel_size(tiff, page), is_labels)


def _check_whole(tiff: Any, page: Any) -> None:
    """Refuse what tifffile would read in part, or make room for in vain."""
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset)
    (next_page,) = struct.unpack(tiff.tiff.offsetformat, file.read(tiff.tiff.offsetsize))
    ends = [start + count for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)]
    packed = page.size * page.bitspersample // 8 if page.compression == 1 and not page.is_tiled else 0
    if len(ends) < math.prod(page.chunked) or max(*ends, packed, next_page) > file.size:
        size = f"{page.imagelength:,} × {page.imagewidth:,}"
        raise InputError(f"it is cut off or damaged, and lacks some of its planes of {size} pixels")
    if page.is_tiled:
        check_size(page.chunks[:2], MAX_PIXELS)


class _Uncompressed:
    """Raw pixels, often one vast strip. Each read maps the file anew, so none stays in memory."""

    def __init__(self, path: Path, series: Any):
        self.path, self.offset, self.shape = path, series.dataoffset, series.shape
        self.dtype = series.dtype.newbyteorder(series.parent.byteorder)
        self.chunks = [
            min(length, 256) if name in "YXS" else 1
            for length, name in zip(self.shape, series.axes, strict=True)
        ]

    def __getitem__(self, index: Any) -> Array:
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[index])


def _open_stored(path: Path) -> AnyArray:
    import zarr

    tiff = tifffile.TiffFile(path)
    series = tiff.series[0]
    if series.dataoffset is None:
        stored = zarr.open_array(series.aszarr(level=0), mode="r")
    else:
        stored = _Uncompressed(path, series)
    weakref.finalize(stored, tiff.close)
    return stored


def _as_seen(pixels: AnyArray, page: Any, as_mask: bool) -> AnyArray:
    """Return the brightnesses or colours that the stored samples stand for."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        if is_lazy(pixels):
            return pixels if as_mask else np.stack([pixels.map_blocks(ink.take) for ink in palette.T], -1)
        indices = pixels.astype(np.uint8) if pixels.dtype == bool else pixels
        return palette_mask(indices, palette) if as_mask else palette[indices]
    undecoded = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG
    if undecoded or "LAB" in PHOTOMETRIC(page.photometric).name:
        raise InputError(f"its colours are stored as {PHOTOMETRIC(page.photometric).name}; save it as RGB")
    white = 2**page.bitspersample - 1
    if pixels.dtype == bool:
        pixels, white = pixels.astype(np.uint8) * 255, 255
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        return white - pixels
    if page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4:
        light = 1 - pixels[..., :4].astype(np.float32) / white
        return np.rint(light[..., :3] * light[..., 3:] * white).astype(pixels.dtype)
    if tuple(page.extrasamples) in ((tifffile.EXTRASAMPLE.ASSOCALPHA,), (tifffile.EXTRASAMPLE.UNASSALPHA,)):
        if page.samplesperpixel == 2:
            return pixels[..., [0, 0, 0, 1]] if as_mask else pixels[..., :1]
        return pixels if as_mask else pixels[..., :-1]
    return pixels


def _pixel_size(tiff: Any, page: Any) -> float | None:
    if found := re.search(r'(?:PhysicalSizeX="|\|MPP = )(\d*\.?\d+(?:[eE][-+]?\d+)?)', page.description):
        unit = re.search(r'PhysicalSizeXUnit="([^"]*)"', page.description)
        return micrometres(float(found[1]), unit[1].replace("&#181;", "µ") if unit else "µm")
    pixels, units = page.tags.valueof("XResolution", (0, 0))
    if not pixels:
        return None
    if tiff.is_imagej:
        return micrometres(units / pixels, tiff.imagej_metadata.get("unit"))
    size = micrometres(units / pixels, {2: "inch", 3: "cm", 4: "mm", 5: "µm"}.get(page.resolutionunit))
    return size if size and (size <= _COARSEST_MICROSCOPE or page.software == SOFTWARE) else None
