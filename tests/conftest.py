import pytest
from hypothesis import settings

from napari_woperator.base.progress import listening
from tests.real_data import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not DATA.is_dir():
        pytest.skip("the real data sets are absent; set WOPERATOR_DATA to their folder")
    return DATA


@pytest.fixture
def notices():
    """The sentences that the code under test tells the user."""
    heard = []
    with listening(heard.append):
        yield heard
