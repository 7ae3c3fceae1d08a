"""``woperator train``"""

from pathlib import Path
from statistics import median
from typing import Annotated, Any

import typer

from napari_woperator import io, operators
from napari_woperator.base.errors import InputError
from napari_woperator.base.progress import notify
from napari_woperator.cli import console, options

_SAME_PIXEL_SIZE = 1.05


def register(app: typer.Typer) -> None:
    """Add the command."""
    settings = {name: learner.Settings for name, learner in operators.LEARNERS.items()}
    app.command("train")(options.with_settings(settings)(_train))


def _train(
    images: options.Images,
    masks: options.Masks,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The operator file to write, like cells.wop.")
    ],
    learner: Annotated[
        str, typer.Option(metavar="|".join(operators.LEARNERS), help="How to learn.")
    ] = operators.DEFAULT_LEARNER,
    classes: options.Classes = None,
    background: options.Background = None,
    sparse: Annotated[
        bool,
        typer.Option("--sparse", help="The masks are strokes: 0 unlabelled, 1 background, 2 and up classes."),
    ] = False,
    names: Annotated[
        str | None, typer.Option(metavar="155=cytoplasm,255=nucleus", help="A name for each class's value.")
    ] = None,
    pixel_size: options.PixelSize = None,
    **settings: Any,
) -> None:
    """Learn an operator from images and their masks, which are paired by name."""
    named, class_names = options.parse_classes(classes), _parse_names(names)
    pairs = io.pair_files(images, masks)
    io.check_outputs([output], [path for pair in pairs for path in pair])
    if output.is_dir() or (output.exists() and output.suffix != ".wop"):
        raise InputError(f"{output} is already there and is no operator. Name a file like cells.wop.")
    with console.progress_bar("Reading") as progress:
        examples = io.read_examples(pairs, progress)
    if background is None and all(example.mask.is_labels for example in examples):
        background = 0
    with console.progress_bar("Training") as progress:
        operator = operators.train(
            [example.image.pixels for example in examples],
            [example.mask.pixels for example in examples],
            learner=learner,
            sparse=sparse,
            classes=named,
            background=background,
            class_names=class_names,
            sources=[image.name for image, _ in pairs],
            pixel_size=_shared_pixel_size(examples) if pixel_size is None else pixel_size,
            channel_axis=-1,
            progress=progress,
            **settings,
        )
    operator.save(output)
    if unused := sorted(set(class_names) - set(operator.values)):
        notify(f"The masks have no class {unused[0]}, so its name is not used.")
    console.say(f"Wrote {output}. {operator.describe()}")


def _parse_names(text: str | None) -> dict[int, str]:
    try:
        pairs = [item.split("=", 1) for item in text.split(",")] if text else []
        return {int(value): name.strip() for value, name in pairs}
    except ValueError:
        raise InputError(f"--names takes a list like 155=cytoplasm,255=nucleus, not {text!r}.") from None


def _shared_pixel_size(examples: list[io.Example]) -> float | None:
    sizes = [example.image.pixel_size for example in examples if example.image.pixel_size]
    if sizes and (len(sizes) < len(examples) or max(sizes) > min(sizes) * _SAME_PIXEL_SIZE):
        notify("The images do not all state the same pixel size, so the operator records none.")
        return None
    return median(sizes) if sizes else None
