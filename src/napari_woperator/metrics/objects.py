"""Matching predicted objects to true ones. Masks are handled as runs along rows, which are few."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, maximum_bipartite_matching

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.base.threads import thread_map


@dataclass(frozen=True)
class Matches:
    """The numbers of true objects, predicted objects, and pairs of one of each."""

    true: int = 0
    predicted: int = 0
    matched: int = 0

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(self.true + other.true, self.predicted + other.predicted, self.matched + other.matched)


def match_objects(truth: Array, prediction: Array, overlap: float) -> Matches:
    """Pair as many objects as possible, one to one, among those whose Jaccard index reaches `overlap`.

    An object is a 4-connected piece of one non-zero value.
    """
    first, second = thread_map(_Runs, [truth, prediction])
    one, other, lengths = _crossings(first.starts, first.stops, second.starts, second.stops)
    columns = max(len(second.areas), 1)
    pairs, pair_of = np.unique(first.objects[one] * columns + second.objects[other], return_inverse=True)
    true, predicted = np.divmod(pairs, columns)
    shared = np.bincount(pair_of, lengths)
    close = shared / (first.areas[true] + second.areas[predicted] - shared) >= overlap
    return Matches(len(first.areas), len(second.areas), _most_pairs(true[close], predicted[close]))


def _most_pairs(true: Array, predicted: Array) -> int:
    if len(np.unique(true)) == len(np.unique(predicted)) == len(true):
        return len(true)
    # Only an overlap of one half or less lets an object have two partners.
    return int(np.count_nonzero(maximum_bipartite_matching(_graph(true, predicted)) >= 0))


def _graph(starts: Array, ends: Array, shape: tuple[int, ...] | None = None) -> csr_array:
    return csr_array((np.ones(len(starts)), (starts.astype(np.int32), ends.astype(np.int32))), shape)


def run_edges(*masks: Array) -> Array:
    """Return the flat positions at which a row starts or any mask changes, and the end of the last row."""
    changes = np.zeros(masks[0].size + 1, bool)
    for mask in masks:
        flat = mask.ravel()
        changes[1:-1] |= flat[1:] != flat[:-1]
    changes[:: masks[0].shape[-1]] = True
    return np.flatnonzero(changes)


class _Runs:
    """The stretches of one non-zero value in a plane, as flat positions, and the object of each."""

    def __init__(self, plane: Array) -> None:
        edges, width = run_edges(plane), plane.shape[1]
        values = plane.ravel()[edges[:-1]]
        kept = values != 0
        self.starts, self.stops = edges[:-1][kept], edges[1:][kept]
        upper, lower, _ = _crossings(self.starts + width, self.stops + width, self.starts, self.stops)
        alike = values[kept][upper] == values[kept][lower]
        links = _graph(upper[alike], lower[alike], (len(self.starts),) * 2)
        self.objects = connected_components(links, directed=False)[1].astype(np.int64)
        self.areas = np.bincount(self.objects, self.stops - self.starts)


@kernel
def _crossings(starts: Array, stops: Array, other_starts: Array, other_stops: Array) -> Array:
    """Return, for all runs that overlap in two sorted lists, the two indices and the shared length."""
    found = np.empty((3, len(starts) + len(other_starts)), np.int64)
    count = one = other = 0
    while one < len(starts) and other < len(other_starts):
        length = min(stops[one], other_stops[other]) - max(starts[one], other_starts[other])
        if length > 0:
            found[0, count], found[1, count], found[2, count] = one, other, length
            count += 1
        if stops[one] < other_stops[other]:
            one += 1
        else:
            other += 1
    return found[:, :count]
