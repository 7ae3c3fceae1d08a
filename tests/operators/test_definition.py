"""A W-operator is translation invariant and locally defined."""

import dask.array as da
import numpy as np
import pytest
import zarr

from napari_woperator.operators import view
from napari_woperator.operators.boosted import model
from tests.operators.scenes import PLASMA, scene


def test_shifting_the_image_shifts_the_result(operator):
    edge = operator.margin + 40
    image = np.pad(scene(5)[0] - np.uint8(PLASMA), ((edge, edge), (edge, edge), (0, 0))) + np.uint8(PLASMA)
    shifted = operator.probabilities(np.roll(image, (7, -33), (0, 1)))
    assert np.array_equal(shifted, np.roll(operator.probabilities(image), (7, -33), (0, 1)))


def test_nothing_outside_the_window_matters(operator):
    side = 2 * operator.margin + 60
    image = scene(6, (side, side), side // 8)[0]
    outside = np.ones((side, side), bool)
    outside[20:-20, 20:-20] = False
    # Shuffling keeps the lighting estimate, which is made outside the operator.
    changed = image.copy()
    changed[outside] = np.random.default_rng(0).permutation(image[outside])
    before, after = operator.probabilities(image), operator.probabilities(changed)
    safe = np.s_[20 + operator.margin : -20 - operator.margin]
    assert np.array_equal(before[safe, safe], after[safe, safe])
    assert not np.array_equal(before, after)


def test_tiles_equal_the_whole(operator, monkeypatch):
    image = scene(7, (450, 500), 50)[0]
    whole = operator.probabilities(image)
    monkeypatch.setattr(view, "BLOCK_SIDE", 170)
    monkeypatch.setattr(model, "_TILE_COLUMNS", 99)
    assert np.array_equal(operator.probabilities(image), whole)
    assert np.array_equal(operator.on(image).probabilities(np.s_[200:203, 31:400]), whole[200:203, 31:400])


@pytest.mark.parametrize("lazy", [lambda a: da.from_array(a, (300, 211, 3)), zarr.array])
def test_a_lazy_image_gives_the_same_result_lazily(operator, lazy):
    image = scene(8, (500, 2200), 150)[0]
    result = operator.apply(lazy(image))
    assert isinstance(result, da.Array)
    assert np.array_equal(result.compute(), operator.apply(image))


def test_a_lazy_image_is_not_read_until_asked(boosted):
    read = []
    lazy = da.from_array(scene()[0]).map_blocks(lambda block: read.append(1) or block, meta=np.uint8([[[]]]))
    result = boosted.apply(lazy)
    assert not read
    assert np.array_equal(result[10:20, ::3].compute(), boosted.apply(scene()[0])[10:20, ::3])


def test_probabilities_agree_with_labels(operator):
    image = scene(9)[0]
    shares = operator.probabilities(image)
    assert np.allclose(shares.sum(axis=-1), 1, atol=1e-5)
    assert np.array_equal(np.array(operator.values)[shares.argmax(axis=-1)], operator.apply(image))


def test_each_plane_of_a_stack_is_segmented_by_itself(operator):
    first, second = scene(2)[0], scene(3)[0] // 2
    result = operator.apply(np.stack([first, second])[np.newaxis])
    assert np.array_equal(result[0], [operator.apply(first), operator.apply(second)])
