import struct
import subprocess
import sys
import zlib

import dask.array as da
import imagecodecs
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from napari_woperator import io
from napari_woperator.base.errors import InputError
from napari_woperator.io import examples, tiff

RGB = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
RGBA = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
FIRST = np.moveaxis(RGB, -1, 0)
CLASSES = np.pad(np.kron([[1, 2]], np.ones((12, 12))), 9).astype(np.uint8)


def write_pyramid(path, pixels, **options):
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, subifds=1, tile=(16, 16), **options)
        file.write(pixels[::2, ::2], subfiletype=1, tile=(16, 16), **options)


def write_ome_zarr(path, zarr_format):
    axes = [{"name": name} for name in "tcz"] + [{"name": name, "unit": "nanometer"} for name in "yx"]
    scale = [{"type": "scale", "scale": [1, 1, 1, 250, 250]}]
    described = {
        "multiscales": [{"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": scale}]}]
    }
    attributes = described if zarr_format == 2 else {"ome": described}
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format, attributes=attributes)
    group.create_array("s0", data=FIRST[None, :, None], chunks=(1, 1, 1, 16, 16))


WRITERS = {
    "plain.png": lambda path: Image.fromarray(RGB).save(path),
    "alpha.png": lambda path: Image.fromarray(RGBA).save(path),
    "plain.bmp": lambda path: Image.fromarray(RGB).save(path),
    "a png é.JPG": lambda path: Image.fromarray(RGB).save(path, "PNG"),
    "a tiff.png": lambda path: Image.fromarray(RGB).save(path, "TIFF"),
    "lzw.tif": lambda path: tifffile.imwrite(path, RGB, compression="lzw"),
    "alpha.tif": lambda path: Image.fromarray(RGBA).save(path),
    "cmyk.tif": lambda path: Image.fromarray(RGB).convert("CMYK").save(path),
    "planar.tif": lambda path: tifffile.imwrite(path, FIRST, photometric="rgb", planarconfig="separate"),
    "imagej.tif": lambda path: tifffile.imwrite(path, FIRST, imagej=True, metadata={"axes": "CYX"}),
    "pyramid.tif": lambda path: write_pyramid(path, RGB, compression="zlib"),
    "array.zarr": lambda path: zarr.create_array(path, data=RGB, chunks=(16, 16, 3)),
    "old.ome.zarr": lambda path: write_ome_zarr(path, 2),
    "new.ome.zarr": lambda path: write_ome_zarr(path, 3),
}


@pytest.mark.parametrize("name", WRITERS)
def test_one_picture_reads_the_same_from_every_file(tmp_path, name):
    WRITERS[name](tmp_path / name)
    image = io.read_image(tmp_path / name)
    assert np.array_equal(np.asarray(image), RGB)
    assert (
        isinstance(image, da.Array) == io.is_slide(tmp_path / name) == ("zarr" in name or "pyramid" in name)
    )


@pytest.mark.parametrize("name", [name for name in WRITERS if name.endswith(".tif")])
def test_large_tiffs_are_lazy_and_read_the_same(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tiff, "_MOST_BYTES_AT_ONCE", 100)
    WRITERS[name](tmp_path / name)
    image = io.read_image(tmp_path / name)
    assert isinstance(image, da.Array)
    assert np.array_equal(np.asarray(image[7:33, 20:]), RGB[7:33, 20:])


@pytest.mark.parametrize("channels", [np.s_[0], np.s_[:]])
@pytest.mark.parametrize(("name", "write"), [("a.png", imagecodecs.imwrite), ("a.tif", tifffile.imwrite)])
def test_twelve_bits_keep_their_precision(tmp_path, name, write, channels):
    pixels = np.ascontiguousarray((RGB.astype(np.uint16) * 16 + 5)[..., channels])
    write(tmp_path / name, pixels)
    assert np.array_equal(io.read_image(tmp_path / name), pixels)


@pytest.mark.parametrize(
    ("mode", "suffix", "seen_as"),
    [
        ("P", "png", "RGB"),
        ("P", "tif", "RGB"),
        ("P", "gif", "RGB"),
        ("CMYK", "jpg", "RGB"),
        ("1", "png", "L"),
        ("1", "tif", "L"),
        ("LA", "png", "L"),
        ("LA", "tif", "L"),
    ],
)
def test_other_modes_read_as_they_look(tmp_path, mode, suffix, seen_as):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(RGB).convert(mode).save(path)
    with Image.open(path) as picture:
        assert np.array_equal(io.read_image(path).squeeze(), picture.convert(seen_as))


def test_a_tiff_in_which_zero_is_white(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB[..., 0], photometric="miniswhite")
    assert np.array_equal(io.read_image(tmp_path / "a.tif"), 255 - RGB[..., 0])


@pytest.mark.parametrize("channels", [2, 4, 5])
def test_declared_channels_come_last_and_none_is_taken_for_alpha(tmp_path, channels):
    pixels = np.resize(FIRST, (3, channels, 40, 56))
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": "TCYX"})
    image = io.open_image(tmp_path / "a.tif")
    assert np.array_equal(image.pixels, np.moveaxis(pixels, 1, -1))
    assert image.channel_axis == -1


def test_a_rotated_photograph_agrees_with_napari(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif)
    # napari's own reader is this call.
    assert np.array_equal(io.read_image(tmp_path / "a.jpg"), iio.imread(tmp_path / "a.jpg"))
    Image.new("L", RGB.shape[:2]).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.jpg is 40 × 56 .*a\.png is 56 × 40.*other way round"):
        io.read_examples([(tmp_path / "a.jpg", tmp_path / "a.png")])


def test_a_half_turn_that_sizes_cannot_reveal_is_mentioned(tmp_path, notices):
    exif = Image.Exif()
    exif[274] = 3
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif)
    Image.new("L", (56, 40)).save(tmp_path / "a.png")
    io.read_examples([(tmp_path / "a.jpg", tmp_path / "a.png")])
    assert "EXIF" in notices[0]


def test_too_many_examples_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MAX_EXAMPLE_BYTES", 3 * RGB.nbytes)
    Image.fromarray(RGB).save(tmp_path / "a.bmp")
    Image.new("L", (56, 40)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="limit"):
        io.read_examples([(tmp_path / "a.bmp", tmp_path / "a.png")] * 3)


def test_a_mask_tells_that_the_first_axis_is_channels(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.resize(FIRST, (5, 40, 56)))
    Image.new("L", (56, 40)).save(tmp_path / "a.png")
    assert io.read_examples([(tmp_path / "a.tif", tmp_path / "a.png")])[0].image.pixels.shape == (40, 56, 5)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}}, 0.25),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeXUnit": "µm"}}, 0.25),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}, 0.25),
        ({"description": "Aperio Image Library|AppMag = 40|MPP = 0.25", "metadata": None}, 0.25),
        ({"resolution": (40000, 40000), "resolutionunit": "CENTIMETER"}, 0.25),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, None),
        ({}, None),
    ],
)
def test_pixel_size_of_tiffs(tmp_path, options, size):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert io.read_pixel_size(tmp_path / "a.tif") == pytest.approx(size)


def test_pixel_size_of_ome_zarr(tmp_path):
    write_ome_zarr(tmp_path / "a.zarr", 3)
    assert io.read_pixel_size(tmp_path / "a.zarr") == 0.25


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
@pytest.mark.parametrize(
    ("indices", "palette", "expected"),
    [
        (CLASSES, [0, 0, 0, 128, 0, 0, 0, 128, 0], CLASSES),
        (2 - CLASSES, [255] * 3 + [155] * 3 + [0] * 3, np.array([0, 155, 255])[CLASSES]),
    ],
)
def test_palette_masks(tmp_path, suffix, indices, palette, expected):
    picture = Image.fromarray(indices)
    picture.putpalette(palette)
    picture.save(tmp_path / f"a.{suffix}")
    assert np.array_equal(io.read_mask(tmp_path / f"a.{suffix}"), expected)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("on_white", [False, True])
def test_binary_masks_in_every_mode(tmp_path, suffix, mode, on_white):
    Image.fromarray((CLASSES > 0) ^ on_white).convert(mode).save(tmp_path / f"a.{suffix}")
    assert np.array_equal(io.read_mask(tmp_path / f"a.{suffix}"), (CLASSES > 0) * 255)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=rf"cut\.{suffix}"):
        io.read_image(path)


@pytest.mark.parametrize(
    "options", [{"imagej": True}, {"ome": True}, {"metadata": None, "compression": "zlib"}]
)
def test_a_truncated_stack_is_not_read_in_part(tmp_path, options):
    path = tmp_path / "cut.tif"
    tifffile.imwrite(path, np.stack([RGB] * 5), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cut\.tif"):
        io.read_image(path)


def test_a_damaged_tile_of_a_slide_is_named_when_it_is_read(tmp_path):
    WRITERS["array.zarr"](tmp_path / "slide.zarr")
    (tmp_path / "slide.zarr/c/1/1/0").write_bytes(b"damage")
    with pytest.raises(InputError, match=r"slide\.zarr"):
        np.asarray(io.read_image(tmp_path / "slide.zarr"))


def test_missing_files_folders_and_heic_say_what_is_wrong(tmp_path):
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    for name, cause in (("a.heic", "export it as JPEG"), ("b.png", "no such file"), ("", "is a folder")):
        with pytest.raises(InputError, match=cause):
            io.read_image(tmp_path / name)


def write_absurd_files(folder):
    for side in (17_000, 2_000_000):
        Image.fromarray(RGB).save(path := folder / f"{side}.png")
        content = bytearray(path.read_bytes())
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        path.write_bytes(content)
        Image.fromarray(RGB).save(path := folder / f"{side}.bmp")
        path.write_bytes(path.read_bytes()[:18] + struct.pack("<ii", side, side) + path.read_bytes()[26:])
        for name, options in {"raw": {}, "lzw": {"compression": "lzw"}, "tiled": {"tile": (16, 16)}}.items():
            tifffile.imwrite(path := folder / f"{side}-{name}.tif", RGB, metadata=None, **options)
            with tifffile.TiffFile(path, mode="r+") as file:
                for tag in {"ImageWidth", "ImageLength", "RowsPerStrip"} & {
                    t.name for t in file.pages[0].tags
                }:
                    file.pages[0].tags[tag].overwrite(side, dtype="I")
    zarr.create_array(folder / "vast.zarr", shape=(10**9, 10**9), chunks=(64, 64), dtype="u1")
    zarr.create_array(folder / "lump.zarr", shape=(10**5, 10**5), chunks=(10**5, 10**5), dtype="u1")
    zarr.create_array(folder / "planes.zarr", shape=(10**8, 20, 20), chunks=(1, 20, 20), dtype="u1")


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (700 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from napari_woperator import InputError, io
for path in io.list_images(sys.argv[1]):
    for read in (io.read_image, io.read_mask):
        try:
            read(path)
        except InputError as error:
            print(path.name in str(error) and "memory" not in str(error), error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_absurd_sizes_are_refused_under_a_cap_on_memory_and_time(tmp_path, monkeypatch):
    write_absurd_files(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    run = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True, check=True)
    assert [line.split()[0] for line in run.stdout.splitlines()] == ["True"] * 26, run.stdout


@pytest.mark.parametrize("mode", ["YCbCr", "LAB"])
def test_a_tiff_in_another_colour_space_is_not_taken_for_rgb(tmp_path, mode):
    Image.frombytes(mode, RGB.shape[1::-1], RGB.tobytes()).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match="save it as RGB"):
        io.read_image(tmp_path / "a.tif")
