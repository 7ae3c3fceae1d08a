"""The pixels of a slide, read when they are asked for, in this process or on a cluster."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import AnyArray, Array
from napari_woperator.io.image_file import MAX_SLIDE_PIXELS, check_size, reading

_CHUNK_SIDE = 512
_MAX_STORED_CHUNK_BYTES = 512 << 20
_MAX_CHUNKS = 1_000_000


class _Source:
    """An array in a file. It travels as its path, and opens the file again where it arrives."""

    def __init__(self, path: Path, opener: Callable[[Path], AnyArray], shape: tuple[int, ...], dtype: Any):
        self.path, self.opener, self.shape, self.dtype, self.ndim = path, opener, shape, dtype, len(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Source, (self.path, self.opener, self.shape, self.dtype)

    @cached_property
    def stored(self) -> AnyArray:
        return self.opener(self.path)

    def __getitem__(self, index: Any) -> Array:
        with reading(self.path):
            return np.asarray(self.stored[index], self.dtype)


def lazy_pixels(path: Path, opener: Callable[[Path], AnyArray], axes: str) -> AnyArray:
    """Return a dask array over ``opener(path)``, which has `shape`, `dtype` and `chunks` as zarr does."""
    import dask.array as da

    stored = opener(path)
    check_size([n for n, name in zip(stored.shape, axes, strict=True) if name not in "SC"], MAX_SLIDE_PIXELS)
    if math.prod(stored.chunks) * stored.dtype.itemsize > _MAX_STORED_CHUNK_BYTES:
        raise InputError(
            f"it is stored in pieces over the limit of {_MAX_STORED_CHUNK_BYTES >> 20} MiB; save it in tiles"
        )
    chunks = [
        _chunk(piece, name, math.prod(stored.chunks)) for piece, name in zip(stored.chunks, axes, strict=True)
    ]
    if (
        math.prod(-(-length // chunk) for length, chunk in zip(stored.shape, chunks, strict=True))
        > _MAX_CHUNKS
    ):
        raise InputError(f"its shape {stored.shape} makes more than the limit of {_MAX_CHUNKS:,} tiles")
    dtype = stored.dtype.newbyteorder("=")
    source = _Source(path.absolute(), opener, stored.shape, dtype)
    meta = np.empty((0,) * len(axes), dtype)
    return da.from_array(source, tuple(chunks), name=f"read-{uuid4().hex}", meta=meta)


def _chunk(piece: int, axis: str, piece_size: int) -> int:
    """Join small stored pieces along the rows and columns, since each dask task has its price."""
    if axis not in "YX":
        return piece
    return piece * max(min(_CHUNK_SIDE // piece, 64 * _CHUNK_SIDE**2 // piece_size), 1)
