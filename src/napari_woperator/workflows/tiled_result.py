"""A result too large to compute at once, as a pyramid that fills in where it is looked at."""

from collections.abc import Callable, Collection
from itertools import product
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np

from napari_woperator.base.images import AnyArray, Array
from napari_woperator.base.tiles import Region

Tile = tuple[int, ...]
"""The index of a plane, then of a row and a column of tiles."""

_SIDE = 1024
_MAX_BYTES = 128 << 20
_THINNEST = 32
_SMALLEST_LEVEL = 256


class TiledResult:
    """Level 0 is an exact dask array. The coarser levels are previews of the tiles computed so far.

    Reading a preview never computes, so a viewer can show the whole of a slide at once.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: Any, compute: Callable[[tuple[int, ...], Region], Array]
    ) -> None:
        self.shape, self.dtype, self._compute = shape, np.dtype(dtype), compute
        self._kept: dict[Tile, tuple[int, Array]] = {}
        """Each computed tile's step, and every step-th pixel of it."""

    def levels(self) -> list[AnyArray]:
        """Return the pyramid. A plane that fits in one tile has level 0 alone."""
        chunks = da.core.normalize_chunks((1,) * (len(self.shape) - 2) + (_SIDE, _SIDE), self.shape)
        empty = np.empty((0,) * len(self.shape), self.dtype)
        levels = [da.map_blocks(_Exact(self), chunks=chunks, dtype=self.dtype, meta=empty)]
        while max(self.shape[-2:]) > _SIDE and max(levels[-1].shape[-2:]) > _SMALLEST_LEVEL:
            levels.append(_Preview(self, 2 ** len(levels)))
        return levels

    def tiles_in(self, plane: tuple[int, ...], region: Region) -> list[Tile]:
        """Return the tiles that a region touches, from its middle outwards."""
        rows, columns = (range(span.start // _SIDE, -(-span.stop // _SIDE)) for span in region)
        middle = np.array([span.start + span.stop - _SIDE for span in region]) / (2 * _SIDE)
        places = sorted(
            product(rows, columns), key=lambda at: (at[0] - middle[0]) ** 2 + (at[1] - middle[1]) ** 2
        )
        return [(*plane, *place) for place in places]

    def has(self, tile: Tile, step: int) -> bool:
        """Say whether a tile is ready for the level that shows every `step`-th pixel."""
        return tile in self._kept and self._kept[tile][0] <= step

    def fill(self, tile: Tile, step: int) -> None:
        """Compute a tile, and keep it one level finer than `step` so that zooming in finds it ready."""
        step = min(max(step // 2, 1), _SIDE)
        self._kept[tile] = step, np.ascontiguousarray(self._exact(tile)[::step, ::step])

    def thin_out(self, wanted: Collection[Tile]) -> None:
        """Bound the memory, by keeping only a rough picture of the tiles that are not `wanted`."""
        kept = self._kept.copy()
        if self._is_full():
            for tile in kept.keys() - wanted:
                step, pixels = kept[tile]
                skip = max(_THINNEST // step, 1)
                self._kept[tile] = step * skip, pixels[::skip, ::skip].copy()

    def _is_full(self) -> bool:
        return sum(pixels.nbytes for _, pixels in self._kept.copy().values()) > _MAX_BYTES

    def read(self, tile: Tile) -> Array:
        """Return a tile at full resolution, and keep it if there is room."""
        pixels = self._exact(tile)
        if not self._is_full():
            self._kept[tile] = 1, pixels
        return pixels

    def _exact(self, tile: Tile) -> Array:
        step, pixels = self._kept.get(tile, (0, None))
        if pixels is not None and step == 1:
            return pixels
        rows, columns = (
            slice(at * _SIDE, min((at + 1) * _SIDE, size))
            for at, size in zip(tile[-2:], self.shape[-2:], strict=True)
        )
        return self._compute(tile[:-2], (rows, columns)).astype(self.dtype, order="C", copy=False)

    def preview(self, plane: tuple[int, ...], rows: Array, columns: Array) -> Array:
        """Return what is known at these rows and columns of a plane, and 0 elsewhere."""
        picture = np.zeros((len(rows), len(columns)), self.dtype)
        for (row, down), (column, across) in product(_by_tile(rows), _by_tile(columns)):
            if kept := self._kept.get((*plane, row, column)):
                step, pixels = kept
                picture[down, across] = pixels[rows[down] % _SIDE // step][:, columns[across] % _SIDE // step]
        return picture


def _by_tile(positions: Array) -> list[tuple[int, slice]]:
    numbers, starts, counts = np.unique(positions // _SIDE, return_index=True, return_counts=True)
    return [
        (int(number), slice(start, start + count))
        for number, start, count in zip(numbers, starts, counts, strict=True)
    ]


class _Exact:
    """The function that dask calls for a block. It has a token of its own, as its tiles cannot be hashed."""

    def __init__(self, result: TiledResult) -> None:
        self._result, self._token = result, uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __call__(self, block_id: Tile) -> Array:
        return self._result.read(block_id)[(np.newaxis,) * (len(block_id) - 2)].copy()


class _Preview:
    """Every `step`-th pixel of what is known, as an array that can be sliced."""

    def __init__(self, result: TiledResult, step: int) -> None:
        self._result, self._step = result, step
        self.shape = (*result.shape[:-2], *(-(-size // step) for size in result.shape[-2:]))
        self.dtype, self.ndim, self.size = result.dtype, len(self.shape), int(np.prod(self.shape))

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (self.ndim - len(key))
        picked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        *leading, rows, columns = (np.atleast_1d(axis) for axis in picked)
        planes = [
            self._result.preview(plane, rows * self._step, columns * self._step)
            for plane in product(*(axis.tolist() for axis in leading))
        ]
        return np.array(planes, self.dtype).reshape([axis.size for axis in picked if axis.ndim])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[()], dtype)
