import threading

import pytest
from PIL import Image
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_woperator.samples import synthetic_smear

PATIENCE_MS = 180_000  # the first run compiles kernels


@pytest.fixture(autouse=True)
def recovery_folder(monkeypatch, tmp_path_factory):
    """Keeps the train widget's copies of unsaved work out of the user's own cache."""
    folder = tmp_path_factory.mktemp("recovery")
    monkeypatch.setenv("WOPERATOR_RECOVERY", str(folder))
    return folder


@pytest.fixture
def viewer(make_napari_viewer):
    """A real viewer. It is not shown; call `viewer.show()` for mouse events or screenshots."""
    return make_napari_viewer()


@pytest.fixture
def dock(viewer):
    """Open a widget by its display name in napari.yaml, as napari does, and close it after the test."""
    opened = []

    def open_widget(name):
        opened.append(viewer.window.add_plugin_dock_widget("napari-woperator", name)[1])
        return opened[-1]

    yield open_widget
    for widget in opened:
        widget.shut_down()
    for thread in threading.enumerate():
        if thread.name == "woperator-job":
            thread.join()


@pytest.fixture
def finish(qtbot):
    """Wait for a widget's work to end, check that it did or did not fail, and return its status line."""

    def wait(widget, *, fails=False):
        qtbot.waitUntil(lambda: not widget.busy, timeout=PATIENCE_MS)
        assert widget.failed == fails, widget.status.text()
        return widget.status.text()

    return wait


@pytest.fixture
def answer(monkeypatch):
    """Give the paths that the next file dialogs return, in order."""
    paths = []
    for name in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: (str(paths.pop(0)), ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(paths.pop(0)))
    return lambda *given: paths.extend(given)


@pytest.fixture
def reply(monkeypatch):
    """Give the button, "Yes" or "Cancel", that is pressed in every question from now on."""
    return lambda name: monkeypatch.setattr(QMessageBox, "exec", lambda box: QMessageBox.StandardButton[name])


@pytest.fixture(scope="session")
def smears():
    """Three small smears, each with a white cell."""
    return [synthetic_smear(seed, (144, 192), cell_diameter=24) for seed in range(3)]


@pytest.fixture
def smear_folders(smears, tmp_path):
    """A folder of the smears, and one of their white cells' masks with the values 0, 100 and 200."""
    images, masks = tmp_path / "lab" / "images", tmp_path / "lab" / "masks"
    for folder in (images, masks):
        folder.mkdir(parents=True)
    for number, smear in enumerate(smears):
        Image.fromarray(smear.image).save(images / f"field {number}.png")
        Image.fromarray(smear.white_cells * 100).save(masks / f"field {number}_mask.png")
    return images, masks
