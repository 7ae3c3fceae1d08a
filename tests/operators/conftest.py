import pytest

import napari_woperator as wop
from tests.operators.scenes import scene, strokes_of


@pytest.fixture(scope="session")
def boosted():
    images, masks = zip(scene(0), scene(1, (80, 90)), strict=True)
    return wop.train(images, masks, tables=32)


@pytest.fixture(scope="session")
def painted():
    image, mask = scene(0)
    return wop.train(image, strokes_of(mask), sparse=True)


@pytest.fixture(scope="session")
def table():
    return wop.train(*scene(0), learner="table", window=5, levels=16)


@pytest.fixture(params=["boosted", "painted", "table"])
def operator(request):
    return request.getfixturevalue(request.param)
