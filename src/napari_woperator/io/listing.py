"""Finding the images in a folder."""

import re
from pathlib import Path

from napari_woperator.base.errors import InputError
from napari_woperator.base.files import PathLike

# HEIC and AVIF are listed so that they are refused by name, and not passed over in silence.
_SUFFIXES = re.compile(
    r"(\.ome)?\.(png|jpe?g|jfif|bmp|gif|webp|p[bgp]m|jp2|tiff?|btf|svs|ndpi|zarr|hei[cf]|avif)$",
    re.IGNORECASE,
)
# The last three lie on the top of a memory stick or a disk, where they are unreadable or hold deleted files.
_CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def is_zarr(path: Path) -> bool:
    """Say whether a folder is a zarr array or group."""
    return path.is_dir() and any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def stem_of(path: Path, root: PathLike) -> Path:
    """Return an image's name without its suffix, with the subfolders that lead to it from `root`."""
    inside = Path(path.absolute().name) if path == Path(root) else path.relative_to(root)
    return inside.with_name(_SUFFIXES.sub("", inside.name) or inside.name)


def list_images(path: PathLike) -> list[Path]:
    """Return the images in a folder and its subfolders, in natural order, or the one image that is named."""
    root = Path(path)
    if not root.exists():
        raise InputError(f"There is no file or folder {root}.")
    if not root.is_dir() or is_zarr(root):
        return [root]
    found = _walk(root, frozenset())
    if not found:
        raise InputError(f"There are no images in {root}.")
    return sorted(found, key=_natural)


def _walk(folder: Path, above: frozenset[Path]) -> list[Path]:
    real = folder.resolve()
    if real in above:  # a link back to a folder on the way here
        return []
    found = []
    for path in folder.iterdir():
        if path.name.startswith(_CLUTTER):
            continue
        if is_zarr(path) or (_SUFFIXES.search(path.name) and (path.is_file() or not path.exists())):
            found.append(path)
        elif path.is_dir():
            found += _walk(path, above | {real})
    return found


def _natural(path: Path) -> tuple[list[str | int], Path]:
    parts = re.split(r"(\d+)", path.as_posix().casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], path
