"""Counting the pixels on which two masks agree and differ."""

from dataclasses import dataclass

import numpy as np

from napari_woperator.base.images import Array


@dataclass(frozen=True)
class Confusion:
    """True and false positives and negatives, in pixels. Those of two tiles or images add up."""

    tp: int = 0
    tn: int = 0
    fp: int = 0
    fn: int = 0

    @classmethod
    def count(cls, truth: Array, prediction: Array, region: Array | None = None) -> "Confusion":
        """Compare two boolean masks, inside `region` if there is one."""
        if region is not None:
            truth, prediction = truth & region, prediction & region
        pixels = truth.size if region is None else int(np.count_nonzero(region))
        true, predicted, tp = (
            int(np.count_nonzero(mask)) for mask in (truth, prediction, truth & prediction)
        )
        return cls(tp=tp, tn=pixels - true - predicted + tp, fp=predicted - tp, fn=true - tp)

    @property
    def pixels(self) -> int:
        return self.tp + self.tn + self.fp + self.fn

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(self.tp + other.tp, self.tn + other.tn, self.fp + other.fp, self.fn + other.fn)
