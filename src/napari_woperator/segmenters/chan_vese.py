"""The Chan-Vese model (Chan and Vese 2001), minimised through its convex form.

For fixed means c1 and c2 the best contour is a level line of the minimiser, over 0 <= u <= 1, of
``mu TV(u) + sum(u r)`` with ``r = nu + lambda1 (f - c1)² - lambda2 (f - c2)²`` (Chan, Esedoglu and Nikolova
2006). Rounds of primal-dual steps on u (Chambolle and Pock 2011) alternate with updates of the means.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from napari_woperator.base.images import Array
from napari_woperator.base.progress import notify
from napari_woperator.base.settings import ADVANCED
from napari_woperator.segmenters.components import Components
from napari_woperator.segmenters.method import Run, Segmenter
from napari_woperator.segmenters.preparation import Prepared
from napari_woperator.segmenters.primal_dual import Relaxation
from napari_woperator.segmenters.settings import SegmenterSettings, Weight


class ChanVeseSettings(SegmenterSettings):
    """The weights of the Chan-Vese energy, and when to stop lowering it."""

    mu: Weight = 0.25
    """The cost of a pixel's length of contour. More gives smoother outlines and drops small objects."""

    nu: Annotated[float, Field(ge=-1000, le=1000)] = 0
    """The cost of a pixel inside the contour. Above 0 it shrinks the cells, and below 0 it swells them."""

    lambda1: Weight = 1
    """How much the cells must resemble their mean."""

    lambda2: Weight = 1
    """How much the background must resemble its mean."""

    tolerance: Annotated[float, Field(gt=0, le=1), ADVANCED] = 0.001
    """Stop once the energy is provably within this share of its minimum, and the means move by less."""

    max_rounds: Annotated[int, Field(ge=1, le=100_000), ADVANCED] = 300
    """Stop after this many rounds even if the energy is still falling."""


def _run(prepared: Prepared, settings: ChanVeseSettings, run: Run) -> Array:
    density, valid, start = prepared.density, prepared.valid, run.start
    outside, inside = prepared.phases()
    if start is not None and start.any() and not start.all():
        given = float(density.mean(where=start)), float(density.mean(where=~start))
        # A loose box says where to look, but not what a cell looks like.
        if given[0] - given[1] > (inside - outside) / 2:
            inside, outside = given
    relaxed = Relaxation(
        density, valid, density > (inside + outside) / 2 if start is None else start, settings.mu
    )

    def mask() -> Array:
        found = relaxed.mask()
        if start is None:
            return found
        objects = Components(found, diagonal=True)
        return objects.painted(found, objects.share_on(start) == 0, False)

    for done in range(settings.max_rounds):
        # The region term is a quadratic in the density.
        square = settings.lambda1 - settings.lambda2
        linear = 2 * (settings.lambda2 * outside - settings.lambda1 * inside)
        constant = settings.nu + settings.lambda1 * inside**2 - settings.lambda2 * outside**2
        gap = relaxed.improve((square, linear, constant), settings.tolerance)
        run.watch(mask)
        run.progress(1 - 0.85 ** (done + 1))
        before = inside, outside
        means = relaxed.means(None if start is None else mask())
        inside, outside = (old if np.isnan(new) else new for old, new in zip(before, means, strict=True))
        # Cells are the dense phase: the two may never trade places.
        if inside <= outside:
            inside, outside = before
        moved = max(abs(inside - before[0]), abs(outside - before[1])) / (inside - outside)
        if gap <= settings.tolerance and moved <= settings.tolerance:
            break
    else:
        notify(f"Chan-Vese had not settled after {settings.max_rounds} rounds; raise max_rounds to go on.")
    return prepared.clean(mask())


CHAN_VESE = Segmenter(
    "Chan-Vese",
    "Two even regions with a short border. Good on noisy images.",
    ChanVeseSettings,
    _run,
    evolves=True,
)
