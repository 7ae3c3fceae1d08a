"""Reading PNG, JPEG, BMP and their like."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import MAX_PIXELS, Array
from napari_woperator.io.image_file import SOFTWARE, ImageFile, check_size, palette_mask

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM", "JPEG2000")
_MODES = {"1": "L", "P": "RGBA", "PA": "RGBA", "CMYK": "RGB", "YCbCr": "RGB"}

# Pillow's own limit is below what a phone's main camera gives.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def open_picture(path: Path, *, as_mask: bool) -> ImageFile:
    """Read the pixels as they are stored. Like napari, this leaves an EXIF rotation unapplied."""
    try:
        picture = Image.open(path, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise InputError(f"it claims far more than the limit of {MAX_PIXELS / 1e6:,.0f} megapixels") from None
    with picture:
        check_size(picture.size[::-1], MAX_PIXELS)
        is_labels = picture.info.get("Software") == SOFTWARE
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in picture.info else 1
        if as_mask and picture.mode == "P":
            pixels = np.array(picture) if is_labels else palette_mask(np.array(picture), _palette(picture))
        elif picture.format == "PNG" and picture.mode in ("RGB", "RGBA"):
            import imagecodecs  # Pillow would cut 16-bit colour to 8 bits

            pixels = np.asarray(imagecodecs.png_decode(path.read_bytes()))
        else:
            pixels = np.array(picture.convert(_MODES[picture.mode]) if picture.mode in _MODES else picture)
    if pixels.ndim == 3 and pixels.shape[2] == 2:
        pixels = pixels[..., [0, 0, 0, 1]] if as_mask else pixels[..., 0]
    if pixels.ndim == 3 and not as_mask:
        pixels = np.ascontiguousarray(pixels[..., :3])
    return ImageFile(path, pixels, is_labels=is_labels, orientation=orientation)


def _palette(picture: Image.Image) -> Array:
    """Return all 256 colours, with the clear ones black."""
    swatch = picture.crop((0, 0, 256, 1))
    swatch.frombytes(bytes(range(256)))
    colours = np.array(swatch.convert("RGBA"))[0]
    return np.where(colours[:, 3:] > 0, colours[:, :3], 0)
