"""Keeping outputs from harming anything: the inputs, each other, or a spreadsheet that opens them."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.files import PathLike, atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Refuse, before anything is written, outputs that would replace an input or each other."""
    sources = {_spelling(Path(path)): path for path in inputs}
    seen: set[Path] = set()
    for output in outputs:
        spelling = _spelling(Path(output))
        if replaced := next(
            (sources[path] for path in (spelling, *spelling.parents) if path in sources), None
        ):
            raise InputError(
                f"The output {output} would replace the input {replaced}. Choose another output."
            )
        if spelling in seen:
            raise InputError(f"Two results would both be written to {output}. Rename one of their inputs.")
        seen.add(spelling)


def _spelling(path: Path) -> Path:
    """Return what a path comes to on the usual disks of macOS and Windows, which ignore case."""
    return Path(unicodedata.normalize("NFC", str(path.resolve())).casefold())


def write_csv(frame: Any, path: PathLike) -> None:
    """Write a DataFrame without its index, atomically. Text like a formula gets a leading quote."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            # Series.map would turn the counts in a column of mixed numbers into floats.
            safe.isetitem(position, np.array([*map(_as_text, frame.iloc[:, position])], object))
    with atomic_path(path) as partial:
        safe.to_csv(partial, index=False, errors="backslashreplace")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
