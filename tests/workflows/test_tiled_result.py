import numpy as np
import pytest

from napari_woperator.workflows import tiled_result
from napari_woperator.workflows.tiled_result import TiledResult

TRUTH = np.random.default_rng(0).integers(1, 9, (2, 150, 301), np.uint8)
EVERYTHING = np.s_[0:150, 0:301]


@pytest.fixture
def computed():
    return []


@pytest.fixture
def result(monkeypatch, computed):
    monkeypatch.setattr(tiled_result, "_SIDE", 64)
    monkeypatch.setattr(tiled_result, "_SMALLEST_LEVEL", 2)

    def compute(plane, region):
        computed.append(plane)
        return TRUTH[plane][region]

    return TiledResult(TRUTH.shape, TRUTH.dtype, compute)


def test_level_0_is_exact_and_the_others_never_compute(result, computed):
    exact, *previews = result.levels()
    assert not any(np.asarray(preview).any() for preview in previews) and not computed
    assert np.array_equal(exact[1, 10:20, 60:70].compute(), TRUTH[1, 10:20, 60:70]) and len(computed) == 2
    assert np.array_equal(exact.compute(), TRUTH)


def test_previews_show_what_was_filled(result):
    for tile in result.tiles_in((1,), EVERYTHING):
        result.fill(tile, 4)
    for level, preview in enumerate(result.levels()[1:], start=1):
        assert np.array_equal(preview[1], TRUTH[1, :: 2**level, :: 2**level])
        assert np.array_equal(preview[:, 1:3, 1], np.asarray(preview)[:, 1:3, 1]) and not preview[0].any()
    assert np.array_equal(result.levels()[0].compute(), TRUTH)


def test_tiles_out_of_sight_are_thinned_when_memory_is_full(result, monkeypatch):
    monkeypatch.setattr(tiled_result, "_MAX_BYTES", 1000)
    middle, *others = result.tiles_in((0,), EVERYTHING)
    for tile in (middle, *others):
        result.fill(tile, 1)
    result.thin_out({middle})
    assert middle == (0, 1, 2) and result.has(middle, 1)
    assert all(result.has(tile, 32) and not result.has(tile, 16) for tile in others)
