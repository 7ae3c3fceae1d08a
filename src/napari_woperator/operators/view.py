"""An operator's result on one plane, computed for whichever region is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel
from napari_woperator.base.progress import Progress, silent, steps
from napari_woperator.base.tiles import Region, grown, relative, shape_of, tiles, whole
from napari_woperator.operators.encoding import Encoding
from napari_woperator.operators.model import Model
from napari_woperator.operators.resampling import resampled
from napari_woperator.operators.source import Source

BLOCK_SIDE = 2048
"""A plane is read in blocks of this side and a margin, which fixes the working memory."""


@dataclass(frozen=True)
class PlaneView:
    """Any region of the result equals the same region of the whole plane's result."""

    source: Source
    model: Model
    encoding: Encoding
    values: Array
    zoom: float
    """How much the plane is enlarged to reach the pixel size of training."""

    def labels(self, region: Region | None = None, progress: Progress = silent) -> Array:
        """Return (rows, columns) of the training labels' own values."""
        return self._assemble(region, progress, (), self.values.dtype, self._winners)

    def probabilities(self, region: Region | None = None, progress: Progress = silent) -> Array:
        """Return float32 (rows, columns, classes) that sum to 1."""
        return self._assemble(region, progress, self.values.shape, np.dtype(np.float32), self._shares)

    def seen(self) -> float:
        """Return how many pixels show a configuration that training saw."""
        total = 0.0
        for block in tiles(whole(self.source.shape), BLOCK_SIDE, BLOCK_SIDE):
            outer = grown(block, self.model.margin, self.source.shape)
            total += self.model.seen(self.source.codes(self.encoding, outer), relative(block, outer))
        return total

    def _assemble(
        self,
        region: Region | None,
        progress: Progress,
        last_axes: tuple[int, ...],
        dtype: np.dtype[np.generic],
        convert: Callable[[Array], Array],
    ) -> Array:
        region = self._checked(region)
        result = np.empty((*shape_of(region), *last_axes), dtype)
        if result.size == 0:
            return result
        side = int(BLOCK_SIDE / max(self.zoom, 1 / self.zoom))
        for block, step in steps(progress, tiles(region, side, side)):
            result[relative(block, region)] = convert(np.ascontiguousarray(self._scores(block, step)))
        progress(1)
        return result

    def _checked(self, region: Region | None) -> Region:
        spans = [
            range(length)[span] for span, length in zip(region or np.s_[:, :], self.source.shape, strict=True)
        ]
        if any(span.step != 1 for span in spans):
            raise InputError("A region takes every row and column between its bounds.")
        rows, columns = (slice(span.start, span.start + len(span)) for span in spans)
        return rows, columns

    def _scores(self, block: Region, progress: Progress) -> Array:
        shape = self.source.shape
        if self.source.light.blank:
            scores = np.zeros((len(self.values), *shape_of(block)), np.uint8)
            scores[0] = 255
            return scores
        if self.zoom == 1:
            outer = grown(block, self.model.margin, shape)
            codes = self.source.codes(self.encoding, outer)
            return self.model.scores(codes, relative(block, outer), progress)
        zoomed = max(round(shape[0] * self.zoom), 1), max(round(shape[1] * self.zoom), 1)

        def zoomed_scores(region: Region) -> Array:
            outer = grown(region, self.model.margin, zoomed)
            codes = resampled(lambda part: self.source.codes(self.encoding, part), shape, self.zoom, outer)
            return self.model.scores(codes, relative(region, outer), progress)

        return resampled(zoomed_scores, zoomed, 1 / self.zoom, block)

    def _winners(self, scores: Array) -> Array:
        labels = np.empty(scores.shape[1:], self.values.dtype)
        _first_highest(scores, self.values, labels)
        return labels

    def _shares(self, scores: Array) -> Array:
        shares = _normalised(scores.reshape(len(scores), -1), self.model.likelihood)
        return shares.reshape(*scores.shape[1:], len(scores))


@kernel
def _normalised(scores: Array, likelihood: Array) -> Array:
    classes, count = scores.shape
    shares = np.empty((count, classes), np.float32)
    for pixel in range(count):
        total = np.float32(0)
        for index in range(classes):
            total += likelihood[scores[index, pixel]]
        for index in range(classes):
            shares[pixel, index] = likelihood[scores[index, pixel]] / total
    return shares


@kernel
def _first_highest(scores: Array, values: Array, labels: Array) -> None:
    best = np.empty(scores.shape[2], np.uint8)
    for y in range(len(labels)):
        row = labels[y]
        best[:] = 0
        row[:] = 0
        for index in range(len(scores)):
            score, value = scores[index, y], values[index]
            for x in range(len(row)):
                row[x] = value if score[x] > best[x] else row[x]
                best[x] = max(best[x], score[x])
