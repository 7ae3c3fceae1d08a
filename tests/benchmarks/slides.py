"""Memory and speed of `woperator apply` on a gigapixel slide, beside the same operator in memory.

An argument sets another side in pixels. The slide is a mosaic of synthetic smears, in a temporary folder.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
import zarr

import napari_woperator as wop
from tests.benchmarks.command import run_command
from tests.benchmarks.timing import print_table, timed

SIDE = 32768
TILE = 256
FIELD = 1024
IN_MEMORY_SIDE = 8192


def write_tiff(path, fields, side):
    """Write what a scanner does: JPEG tiles, and a smaller copy beneath."""
    across = FIELD // TILE
    encoded = {
        (number, row, column): imagecodecs.jpeg8_encode(
            field[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE], level=90
        )
        for number, field in enumerate(fields)
        for row, column in np.ndindex(across, across)
    }
    options = {"dtype": np.uint8, "tile": (TILE, TILE), "compression": "jpeg", "photometric": "rgb"}
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for length, place in ((side, {"subifds": 1}), (side // 4, {"subfiletype": 1})):
            tiles = (
                encoded[(row // across + column // across) % len(fields), row % across, column % across]
                for row, column in np.ndindex(length // TILE, length // TILE)
            )
            tiff.write(tiles, shape=(length, length, 3), **options, **place)


def write_zarr(path, fields, side):
    axes = [{"name": "c", "type": "channel"}, {"name": "y", "type": "space"}, {"name": "x", "type": "space"}]
    multiscales = [{"version": "0.4", "axes": axes, "datasets": [{"path": "0"}]}]
    group = zarr.open_group(path, mode="w", zarr_format=2, attributes={"multiscales": multiscales})
    array = group.create_array("0", shape=(3, side, side), chunks=(1, FIELD, FIELD), dtype=np.uint8)
    for (row, column), field in zip(np.ndindex(array.cdata_shape[1:]), itertools.cycle(fields)):
        array.blocks[:, row, column] = np.moveaxis(field, -1, 0)


def main(side=SIDE):
    smears = [wop.synthetic_smear(seed, shape=(FIELD, FIELD)) for seed in range(3)]
    operator = wop.train([smear.image for smear in smears], [smear.white_cells for smear in smears])
    fields = [smear.image for smear in smears]
    cases = [
        ("pyramidal JPEG TIFF", "slide.tif", write_tiff, side, "zarr", "slide.ome.zarr"),
        ("OME-Zarr", "slide.ome.zarr", write_zarr, side // 2, "tif", "slide.tif"),
    ]
    rows = []
    for kind, name, write, length, format, result in cases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            operator.save(folder / "cells.wop")
            write(folder / name, fields, length)
            slide = wop.read_image(folder / name)
            crop = np.ascontiguousarray(slide[:IN_MEMORY_SIDE, :IN_MEMORY_SIDE])
            in_memory = crop[..., 0].size / timed(lambda crop=crop: operator.apply(crop))[0] / 1e6
            seconds, peak = run_command(
                "apply", folder / "cells.wop", folder / name, "-o", folder / "out", "--format", format
            )
            seam = np.s_[length // 2 - 300 : length // 2 + 300, :600]
            saved = np.asarray(wop.read_mask(folder / "out" / result)[seam])
            assert np.array_equal(saved, operator.on(slide).labels(seam))
        streamed = length**2 / seconds / 1e6
        rows.append(
            [kind, result, f"{length**2 / 1e6:.0f}", peak / 1e9, streamed, in_memory, streamed / in_memory]
        )
    print_table(
        ["input", "output", "Mpx", "peak GB (target 1.5)", "Mpx/s", "Mpx/s in memory", "ratio (target 0.7)"],
        rows,
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
