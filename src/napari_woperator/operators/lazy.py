"""Results as dask arrays that compute only the part that is read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_woperator.base.images import AnyArray, Array
from napari_woperator.base.tiles import Region
from napari_woperator.operators.view import BLOCK_SIDE, PlaneView


@dataclass(frozen=True)
class LazyResult:
    """The results on all planes of a stack, as something that dask can slice."""

    views: dict[tuple[int, ...], PlaneView]
    compute: Callable[[PlaneView, Region], Array]
    leading: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def to_dask(self) -> AnyArray:
        """Return a dask array in which each task reads its own block and margin from the image."""
        import dask.array as da

        chunks = (*[1] * len(self.leading), BLOCK_SIDE, BLOCK_SIDE, -1)[: self.ndim]
        return da.from_array(
            self, chunks, name=False, fancy=False, meta=np.empty((0,) * self.ndim, self.dtype)
        )

    def __getitem__(self, key: tuple[slice | int, ...]) -> Array:
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        picks = [np.atleast_1d(np.arange(length)[part]) for part, length in zip(key, self.shape, strict=True)]
        depth = len(self.leading)
        result = np.empty([len(pick) for pick in picks], self.dtype)
        if result.size:
            rows, columns, *classes = picks[depth:]
            region = slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
            for place in np.ndindex(result.shape[:depth]):
                view = self.views[tuple(int(pick[at]) for pick, at in zip(picks, place, strict=False))]
                block = self.compute(view, region)
                for axis, pick in enumerate((rows - rows.min(), columns - columns.min(), *classes)):
                    block = block.take(pick, axis)
                result[place] = block
        return result[tuple(slice(None) if isinstance(part, slice) else 0 for part in key)]
