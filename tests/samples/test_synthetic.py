import numpy as np
import pytest

from napari_woperator import InputError, synthetic_smear


def test_the_seed_decides_the_smear():
    first, again, other = (synthetic_smear(seed, (120, 160)) for seed in (1, 1, 2))
    assert np.array_equal(first.image, again.image)
    assert not np.array_equal(first.image, other.image)


def test_the_truth_fits_the_picture():
    smear = synthetic_smear()
    assert set(np.unique(smear.red_cells)) == {0, *smear.shape_classes}
    assert set(smear.shape_classes.values()) == {"round", "elongated", "other"}
    assert not smear.red_cells[smear.white_cells > 0].any()
    green = smear.image[..., 1]
    empty = (smear.red_cells == 0) & (smear.white_cells == 0)
    nucleus, red, cytoplasm, background = (
        green[where].mean()
        for where in (smear.white_cells == 2, smear.red_cells > 0, smear.white_cells == 1, empty)
    )
    assert nucleus + 40 < min(red, cytoplasm) < max(red, cytoplasm) < background - 40


@pytest.mark.parametrize("seed", range(5))
def test_a_small_smear_still_has_a_white_cell(seed):
    assert set(np.unique(synthetic_smear(seed, (96, 96)).white_cells)) == {0, 1, 2}


@pytest.mark.parametrize(
    "options", [{"shape": (0, 5)}, {"shape": (10**5, 10**5)}, {"cell_diameter": 0}, {"elongated": 0.95}]
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        synthetic_smear(**options)
