import numpy as np
import pytest
from skimage.measure import label, regionprops_table

from napari_woperator.base.progress import silent
from napari_woperator.cells.hulls import perimeters_and_hulls
from napari_woperator.cells.regions import renumbered
from napari_woperator.samples import synthetic_smear

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "labels",
    [
        synthetic_smear(0, (200, 260)).red_cells,
        label(RNG.random((50, 60)) < 0.4),
        RNG.integers(200, size=(30, 40)),
        np.ones((1, 7), int),
    ],
    ids=["cells", "ragged", "scattered", "one row"],
)
def test_both_measures_are_those_of_scikit_image(labels):
    cells = renumbered(labels, np.bincount(labels.ravel()) > 0)
    expected = regionprops_table(cells, properties=("perimeter_crofton", "area_convex"))
    perimeters, hulls = perimeters_and_hulls(cells, silent)
    np.testing.assert_allclose(perimeters, expected["perimeter_crofton"])
    np.testing.assert_array_equal(hulls, expected["area_convex"])
