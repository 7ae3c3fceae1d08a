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
        picks = [
            range(length)[part if isinstance(part, slice) else slice(part, part + 1 or None)]
            for part, length in zip(key, self.shape, strict=True)
        ]
        depth = len(self.leading)
        result = np.empty([len(pick) for pick in picks], self.dtype)
        if result.size:
            rows, columns = picks[depth : depth + 2]
            region = _bounds(rows), _bounds(columns)
            for place in np.ndindex(result.shape[:depth]):
                view = self.views[tuple(pick[at] for pick, at in zip(picks, place, strict=False))]
                block = self.compute(view, region)[:: rows.step, :: columns.step]
                result[place] = block[..., picks[-1]] if block.ndim == 3 else block
        return result[tuple(slice(None) if isinstance(part, slice) else 0 for part in key)]


def _bounds(pick: range) -> slice:
    first, last = sorted((pick[0], pick[-1]))
    return slice(first, last + 1)
