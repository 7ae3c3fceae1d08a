"""Opening an operator, or saved work, that is dropped on the viewer."""

from collections.abc import Callable, Sequence
from pathlib import Path

import napari

from napari_woperator.base.errors import InputError
from napari_woperator.io.work import SUFFIX

_PLUGIN = "napari-woperator"
_NO_LAYERS = [(None,)]


def get_reader(path: str | Sequence[str]) -> Callable[[str], list[tuple[None]]] | None:
    """Return the reader of one ``.wop`` or ``.wopwork`` file."""
    return (
        _open_in_widget if isinstance(path, str) and Path(path).suffix.lower() in (".wop", SUFFIX) else None
    )


def _open_in_widget(path: str) -> list[tuple[None]]:
    viewer = napari.current_viewer()
    if viewer is None:
        raise InputError(f"{path} opens in a widget, which needs a viewer window.")
    is_work = Path(path).suffix.lower() == SUFFIX
    name = "Train and paint" if is_work else "Apply an operator"
    dock, widget = viewer.window.add_plugin_dock_widget(_PLUGIN, name)
    dock.show()
    dock.raise_()
    if is_work:
        widget.guarded(lambda: widget.files.open_work(Path(path)))()
    else:
        widget.file.path = path
    return _NO_LAYERS
