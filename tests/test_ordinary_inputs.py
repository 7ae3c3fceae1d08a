"""The images that users bring give the right result in every method."""

import dask.array as da
import numpy as np
import pytest

import napari_woperator as wop
from napari_woperator.segmenters import SEGMENTERS

FORMS = {
    "rgba": lambda rgb: np.dstack([rgb, np.full_like(rgb[..., 0], 255)]),
    "uint16": lambda rgb: rgb * np.uint16(257),
    "12 bits": lambda rgb: np.rint(rgb / 255 * 4095).astype(np.uint16),
    "big-endian": lambda rgb: (rgb * np.uint16(257)).astype(">u2"),
    "float to 1": lambda rgb: rgb / 255,
    "float to 255": lambda rgb: rgb.astype(np.float32),
    "dask": lambda rgb: da.from_array(rgb, (50, 70, 3)),
}


@pytest.fixture(scope="module")
def smear():
    return wop.synthetic_smear(0, shape=(128, 160))


@pytest.fixture(scope="module", params=["boosted", "table", *SEGMENTERS])
def method(request, smear):
    """A function from a colour image to its cells."""
    if request.param in SEGMENTERS:
        return lambda image, **options: wop.segment(image, request.param, **options)
    cells = (smear.red_cells > 0) | (smear.white_cells > 0)
    return wop.train(smear.image, cells, learner=request.param).apply


@pytest.fixture(scope="module")
def expected(method, smear):
    labels = method(smear.image)
    assert 0.05 < labels.mean() < 0.95
    return labels


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_picture_does_not_matter(method, expected, smear, form):
    assert np.mean(np.asarray(method(FORMS[form](smear.image))) == expected) > 0.99


def test_channels_first(method, expected, smear):
    assert np.array_equal(method(np.moveaxis(smear.image, -1, 0), channel_axis=0), expected)


def test_each_plane_of_a_stack_is_by_itself(method, expected, smear):
    labels = method(np.stack([[smear.image, np.full_like(smear.image, 90)]]))
    assert np.array_equal(labels, [[expected, 0 * expected]])


def test_nan_pixels_spoil_little(method, expected, smear):
    image = smear.image / 255
    image[60:63, 70:73] = np.nan
    assert np.mean(method(image) == expected) > 0.97


@pytest.mark.parametrize("value", [0, 128, 255, np.nan])
def test_a_constant_image_has_no_cells(method, value):
    assert not method(np.full((30, 40, 3), value)).any()


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (1, 90)])
def test_an_image_smaller_than_the_window(method, smear, shape):
    assert method(smear.image[: shape[0], : shape[1]]).shape == shape


@pytest.mark.parametrize("channels", [1, 2, 5])
@pytest.mark.parametrize("dim", [False, True])
def test_any_channels_and_a_dim_image_train_and_segment(smear, channels, dim):
    cells = (smear.red_cells > 0) | (smear.white_cells > 0)
    image = smear.image[..., [1, 0, 2, 1, 0][:channels]].squeeze()
    image = image / 50_000 if dim else image
    assert wop.evaluate(cells, wop.train(image, cells, rounds=1).apply(image)).dice > 0.9
    assert wop.evaluate(cells, wop.segment(image, "otsu")).dice > 0.8


@pytest.mark.parametrize("name", SEGMENTERS)
def test_a_slide_is_refused_by_methods_that_need_all_of_it(name):
    with pytest.raises(wop.InputError, match="limit"):
        wop.segment(da.zeros((50_000, 50_000, 3), dtype=np.uint8), name)
