import numpy as np
import pytest
from PIL import Image

import napari_woperator as wop


@pytest.fixture(scope="module")
def smear():
    return wop.synthetic_smear(0, shape=(160, 200))


@pytest.fixture
def widget(dock, tmp_path, smear):
    (tmp_path / "images/deep").mkdir(parents=True)
    for name in ("a.png", "deep/b.png"):
        Image.fromarray(smear.image).save(tmp_path / "images" / name)
    widget = dock("Segment a folder")
    widget.images.path, widget.output.path = tmp_path / "images", tmp_path / "out"
    return widget


def test_an_operator_over_a_folder_with_a_bad_file_and_another_stain(widget, finish, tmp_path, smear):
    widget.run_button.click()
    assert "Choose an operator file" in finish(widget, fails=True)
    operator = wop.train(smear.image, smear.red_cells > 0, learner="table", window=1)
    operator.save(tmp_path / "cells.wop")
    (tmp_path / "images/&lt;.png").touch()
    Image.fromarray(smear.image[..., [1, 0, 2]]).save(tmp_path / "images/other.png")
    widget.operator_file.path = tmp_path / "cells.wop"
    widget.run_button.click()
    assert "3 images" in finish(widget, fails=True)
    assert "&lt;.png" in widget.failures.text()
    assert widget.notices.text().startswith("other.png: The stain")
    assert np.array_equal(wop.read_mask(tmp_path / "out/deep/b.png"), operator.apply(smear.image))


def test_a_segmenter_is_cancelled_and_resumed(widget, finish, tmp_path, smear):
    widget.kind.setCurrentIndex(1)
    widget.segmenter.method = "otsu"
    widget.format.setCurrentText("tif")
    widget.run_button.click()
    widget.cancel_button.click()
    assert finish(widget) == "Cancelled."
    widget.run_button.click()
    finish(widget)
    assert np.array_equal(wop.read_mask(tmp_path / "out/a.tif"), wop.segment(smear.image, "otsu"))
    widget.run_button.click()
    assert "2 already done" in finish(widget)


def test_replacing_the_images_is_refused(widget, finish):
    widget.kind.setCurrentIndex(1)
    widget.output.path = widget.images.path
    widget.run_button.click()
    assert "would replace the input" in finish(widget, fails=True)
