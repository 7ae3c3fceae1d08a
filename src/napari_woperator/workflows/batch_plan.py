"""Deciding, before anything is written, what a batch will make and what is already there."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from napari_woperator import io
from napari_woperator.base.errors import InputError
from napari_woperator.workflows.batch_journal import JOURNAL, Entry, Journal, as_text, stamp


@dataclass(frozen=True)
class Item:
    """One image of a batch."""

    source: Path
    folder: Path
    stem: Path
    """The results' name within `folder`, without an ending."""
    endings: tuple[str, ...]

    def output(self, ending: str) -> Path:
        """Return where the result with this ending goes."""
        return self.folder / f"{self.stem}{ending}"

    @property
    def staging(self) -> Path:
        """The hidden folder in which results are made. Its name is fixed, so the next run clears it."""
        return self.folder / f".unfinished-{hashlib.sha256(as_text(self.stem).encode()).hexdigest()[:16]}"

    @property
    def origin(self) -> str:
        """What identifies the source in the journal, also after both folders are moved."""
        return as_text(Path(self.source.name))


def plan(images: Path, output: Path, endings: tuple[str, ...]) -> tuple[list[Item], Journal]:
    """List the images and their outputs, refusing outputs that would replace an input or each other."""
    sources = io.list_images(images)
    named = next((ending for ending in endings if output.name.lower().endswith(ending)), None)
    if named and sources == [images]:
        journal = Journal(output.parent)
        name, ending = output.name[: -len(named)], output.name[-len(named) :]
        items = [Item(images, output.parent, Path(name), (ending,))]
    else:
        if output.is_file():
            raise InputError(f"The output {output} is a file, and must be a folder.")
        journal = Journal(output)
        sources = sources if sources == [images] else _without_results(sources, images)
        items = [Item(source, output, io.stem_of(source, images), endings) for source in sources]
    _refuse_twins(items)
    io.check_outputs([item.output(ending) for item in items for ending in item.endings], sources)
    return items, journal


def _without_results(sources: list[Path], root: Path) -> list[Path]:
    """Leave out what earlier batches wrote among the images, unless there is nothing else."""
    folders = {folder for source in sources for folder in source.parents if folder.is_relative_to(root)}
    results = {
        folder / f"{entry.stem}{ending}"
        for folder in folders
        if (folder / JOURNAL).is_file()
        for entry in Journal(folder).entries.values()
        for ending in entry.outputs
    }
    return [source for source in sources if source not in results] or sources


def _refuse_twins(items: list[Item]) -> None:
    first: dict[str, Item] = {}
    for item in items:
        twin = first.setdefault(str(item.stem).casefold(), item)
        if twin is not item:
            raise InputError(
                f"{twin.source} and {item.source} would both be written to {item.output(item.endings[0])}. "
                "Rename one of them."
            )


def is_finished(item: Item, entry: Entry, job: str) -> bool:
    """Say whether this job has made the results of this image as it is now. They may be edited since."""
    outputs = [item.output(ending) for ending in entry.outputs]
    return (
        (entry.job, entry.source) == (job, item.origin)
        and set(entry.outputs) <= set(item.endings)
        and all(path.exists() for path in [item.source, *outputs])
        and entry.source_stamp == stamp(item.source)
        and all(
            stamp(path) == made or _is_readable(path)
            for path, made in zip(outputs, entry.outputs.values(), strict=True)
        )
    )


def _is_readable(path: Path) -> bool:
    try:
        return path.stat().st_size > 0 and (path.suffix == ".csv" or io.open_mask(path) is not None)
    except InputError:
        return False


def refuse_losing_work(item: Item, entry: Entry | None) -> None:
    """Refuse to replace what no batch made from this image, such as true masks or a corrected result."""
    for ending in item.endings:
        path = item.output(ending)
        if not path.exists():
            continue
        if entry is None or ending not in entry.outputs:
            reason = "is already there, and no batch made it"
        elif entry.source != item.origin:
            reason = f"is the result of another image, {entry.source}"
        elif entry.outputs[ending] != stamp(path) and _is_readable(path):
            reason = "was changed after a batch made it"
        else:
            continue
        raise InputError(f"{path} {reason}. Choose another output, or ask to overwrite it (--overwrite).")
