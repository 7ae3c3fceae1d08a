"""Reading zarr arrays and OME-Zarr images, always lazily, and writing label pyramids."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import MAX_CHANNELS, AnyArray, Array
from napari_woperator.base.progress import Progress
from napari_woperator.io.image_file import SOFTWARE, ImageFile, channel_axis_of, micrometres
from napari_woperator.io.lazy import lazy_pixels

Compute = Callable[[AnyArray], Array]
"""Turns a part of a lazy array into NumPy, here or on a cluster."""

TILE = 1024
_BLOCK = 8 * TILE


def open_zarr(path: Path, *, as_mask: bool) -> ImageFile:
    """Open an array, or the finest level of a group."""
    node = zarr.open(path, mode="r")
    array, multiscale = _finest(node)
    described = multiscale.get("axes", [])
    names = [axis["name"] if isinstance(axis, dict) else axis for axis in described]
    is_labels = node.attrs.get("software") == SOFTWARE
    if names and not is_labels:
        axes = "".join(name.upper() if name.lower() in ("c", "y", "x") else "Q" for name in names)
    elif multiscale and array.ndim == 5 and not is_labels:
        axes = "QCQYX"  # before version 0.3, OME-Zarr had these axes and did not name them
    else:
        last = "YXS" if array.ndim > 2 and array.shape[-1] <= MAX_CHANNELS and not is_labels else "YX"
        axes = last.rjust(array.ndim, "Q")
    pixels, channel_axis = lazy_pixels(path, _open_finest, axes), channel_axis_of(array.shape, axes)
    pixel_size = _pixel_size(multiscale, axes.index("X")) if described else None
    return ImageFile(path, pixels, channel_axis if "C" in axes else "auto", pixel_size, is_labels)


def _open_finest(path: Path) -> AnyArray:
    return _finest(zarr.open(path, mode="r"))[0]


def _finest(node: Any) -> tuple[AnyArray, dict[str, Any]]:
    if isinstance(node, zarr.Array):
        return node, {}
    if multiscales := node.attrs.get("ome", node.attrs).get("multiscales"):
        return node[multiscales[0]["datasets"][0]["path"]], multiscales[0]
    if "0" in node:  # a plain pyramid, or the first image of a converted slide
        return _finest(node["0"])
    if arrays := list(node.array_values()):
        return max(arrays, key=lambda array: array.size), {}
    raise InputError("it holds no image; name the array or image inside it")


def _pixel_size(multiscale: dict[str, Any], axis: int) -> float | None:
    described = multiscale["axes"][axis]
    steps = [
        step
        for owner in (multiscale, multiscale["datasets"][0])
        for step in owner.get("coordinateTransformations", [])
    ]
    scales = [step["scale"][axis] for step in steps if step["type"] == "scale"]
    return micrometres(float(np.prod(scales)), described.get("unit")) if isinstance(described, dict) else None


def write_pyramid(
    path: Path, labels: AnyArray, pixel_size: float | None, compute: Compute, progress: Progress
) -> list[AnyArray]:
    """Write OME-Zarr 0.4 one block at a time, and return its levels, finest first."""
    if labels.ndim > 5:
        raise InputError(f"OME-Zarr holds up to 5 dimensions, not {labels.ndim}.")
    *leading, rows, columns = labels.shape
    steps = [1]
    while max(rows, columns) > steps[-1] * TILE and steps[-1] < _BLOCK:
        steps.append(steps[-1] * 2)
    group = zarr.open_group(
        path, mode="w", zarr_format=2, attributes=_attributes(labels.ndim, steps, pixel_size)
    )
    levels = [
        group.create_array(
            str(number),
            shape=(*leading, -(-rows // step), -(-columns // step)),
            chunks=(*[1] * len(leading), TILE, TILE),
            dtype=labels.dtype,
            compressors={"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 0},
            chunk_key_encoding={"name": "v2", "separator": "/"},
            fill_value=0,
        )
        for number, step in enumerate(steps)
    ]

    def store(block: Array, plane: tuple[int, ...], top: int, left: int) -> None:
        for level, step in zip(levels, steps, strict=True):
            part = block[::step, ::step]
            row, column = top // step, left // step
            level[*plane, row : row + part.shape[0], column : column + part.shape[1]] = part

    corners = [(top, left) for top in range(0, rows, _BLOCK) for left in range(0, columns, _BLOCK)]
    blocks = [(plane, *corner) for plane in np.ndindex(*leading) for corner in corners]
    with ThreadPoolExecutor(1) as writer:
        writing: Future[None] = writer.submit(lambda: None)
        for done, (plane, top, left) in enumerate(blocks):
            progress(done / len(blocks))
            block = compute(labels[*plane, top : top + _BLOCK, left : left + _BLOCK])
            writing.result()
            writing = writer.submit(store, block, plane, top, left)
        writing.result()
    return levels


def _attributes(dimensions: int, steps: list[int], pixel_size: float | None) -> dict[str, Any]:
    kinds = {"t": "time", "c": "channel", "z": "space"}
    leading = [{"name": name, "type": kinds[name]} for name in ("", "z", "tz", "tcz")[dimensions - 2]]
    unit = {"unit": "micrometer"} if pixel_size else {}
    datasets = [
        {
            "path": str(number),
            "coordinateTransformations": [
                {"type": "scale", "scale": [1.0] * len(leading) + [step * (pixel_size or 1.0)] * 2}
            ],
        }
        for number, step in enumerate(steps)
    ]
    axes = [*leading, *({"name": name, "type": "space", **unit} for name in "yx")]
    return {
        "software": SOFTWARE,
        "multiscales": [{"version": "0.4", "name": "labels", "axes": axes, "datasets": datasets}],
        "image-label": {"version": "0.4"},
    }
