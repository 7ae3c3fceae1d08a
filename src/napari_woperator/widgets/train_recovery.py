"""A copy of unsaved work, so that closing the widget or the viewer, or a crash, loses no strokes."""

import logging
import os
import threading
import time
from pathlib import Path
from uuid import uuid4

from qtpy.QtCore import QStandardPaths

from napari_woperator.base.errors import InputError
from napari_woperator.io.work import SUFFIX
from napari_woperator.workflows.saved_work import save_work
from napari_woperator.workflows.work import Work

_COPIES_KEPT = 5


def _folder() -> Path:
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("WOPERATOR_RECOVERY") or Path(data, "napari-woperator", "recovery"))


def _copies() -> list[Path]:
    """Return the copies, oldest first. Their names hold the time."""
    return sorted(_folder().glob(f"unsaved-*{SUFFIX}"))


class Recovery:
    """The copy of one piece of work. `source` is the file that the work was read from, if any."""

    def __init__(self, work: Work, source: Path | None = None) -> None:
        self._work = work
        self._path = _folder() / f"unsaved-{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid4().hex[:6]}{SUFFIX}"
        if source in _copies():
            self._path = source
        self._safe: object = work.state()
        self._writing = threading.Lock()

    @property
    def exists(self) -> bool:
        """Whether there is a copy of this work."""
        return self._path.exists()

    def other_copy(self) -> Path | None:
        """Return the newest copy of other work."""
        return next((path for path in reversed(_copies()) if path != self._path), None)

    def keep(self) -> None:
        """Write the copy if the work has changed. Any thread may call this."""
        with self._writing:
            state = self._work.state()
            if state == self._safe or not self._work.labelled:
                return
            try:
                save_work(self._work, self._path)
            except InputError as error:
                logging.getLogger("napari_woperator").warning(
                    "No copy of the unsaved work was kept. %s", error
                )
                return
            self._safe = state
            for old in [path for path in _copies() if path != self._path][: 1 - _COPIES_KEPT]:
                old.unlink(missing_ok=True)

    def saved(self, state: object, path: Path) -> None:
        """Drop the copy, because the user has saved the work in this state."""
        with self._writing:
            self._safe = state
            if path != self._path:
                self._path.unlink(missing_ok=True)
