"""``woperator evaluate``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from napari_woperator import io
from napari_woperator.cli import console
from napari_woperator.cli.options import PixelSize, with_settings
from napari_woperator.cli.tables import fail_on, show_table
from napari_woperator.metrics import METRICS, ScoreSettings
from napari_woperator.workflows.scoring import score_files


def register(app: typer.Typer) -> None:
    """Add the command to `app`."""
    app.command("evaluate")(with_settings({"the scores": ScoreSettings})(_evaluate))


def _evaluate(
    masks: Annotated[Path, typer.Argument(metavar="MASKS", help="A true mask, or a folder of them.")],
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="A segmentation, or a folder of them named alike.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The CSV file for every image's scores and the means."),
    ] = None,
    region: Annotated[
        Path | None,
        typer.Option(help="Score only where this mask, or its namesake in this folder, is not black."),
    ] = None,
    pixel_size: PixelSize = None,
    **settings: Any,
) -> None:
    """Score segmentations against true masks. A mask without a prediction gets the worst of every score."""
    if output is not None:
        inputs = [path for root in (masks, predictions, region) if root for path in io.list_images(root)]
        io.check_outputs([output], inputs)
    with console.progress_bar("Scoring") as progress:
        scores = score_files(
            masks, predictions, region=region, pixel_size=pixel_size, progress=progress, **settings
        )
    if output is not None:
        scores.write(output)
    means = scores.means
    show_table(
        ["Mean", "Better", *means.index],
        [
            [metric.heading(scores.unit), metric.better, *map(metric.format, means[name])]
            for name, metric in METRICS.items()
            if name in means
        ],
    )
    console.say(f"Masks scored: {scores.count}." + (f" Wrote {output}." if output else ""))
    fail_on(scores.problems)
