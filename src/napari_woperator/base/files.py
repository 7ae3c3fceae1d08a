"""Paths, and writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from napari_woperator.base.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a hidden neighbour of `path` with the same suffix, and move it into place on success."""
    target = Path(path)
    partial = target.parent / f".partial-{uuid4().hex[:12]}{target.suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error


def as_text(path: Path) -> str:
    """Return a path as text that JSON can hold, even if its bytes are in an old encoding."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")
