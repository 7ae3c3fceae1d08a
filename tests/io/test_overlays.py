import numpy as np
import pytest

from napari_woperator.base.errors import InputError
from napari_woperator.io.overlays import PALETTE, overlay


@pytest.fixture
def labels():
    labels = np.zeros((20, 30), np.int32)
    labels[4:12, 4:12], labels[4:12, 12:20] = 5, 70_000
    return labels


def test_outlines_are_solid_and_the_background_is_untouched(labels):
    image = np.full((20, 30, 3), 100, np.uint8)
    picture = overlay(image, labels, fill=0.5)
    assert (tuple(picture[8, 11]), tuple(picture[8, 12])) == PALETTE[:2]
    assert tuple(picture[8, 8]) == (50, 129, 108)
    assert (picture[labels == 0] == 100).all()
    assert (image == 100).all()


def test_only_labels_with_a_colour_are_drawn(labels):
    picture = overlay(np.zeros((20, 30), np.uint8), labels, colours={5: (9, 8, 7)}, fill=1)
    assert (picture[labels == 5] == (9, 8, 7)).all()
    assert not picture[labels != 5].any()


@pytest.mark.parametrize("white", [1.0, 255.0, np.uint16(4095), np.uint16(65535)])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,), (5,)])
def test_any_depth_and_channels_show_alike(labels, white, channels):
    picture = overlay(np.full((20, 30, *channels), white), labels * 0)
    assert picture.shape == (20, 30, 3)
    assert picture.dtype == np.uint8
    assert (picture == 255).all()


def test_max_side_shrinks(labels):
    assert overlay(labels * np.nan, labels > 0, max_side=15).shape == (10, 15, 3)


def test_another_size_is_refused(labels):
    with pytest.raises(InputError, match=r"\(20, 30\).*\(8, 9\)"):
        overlay(np.zeros((8, 9)), labels)
