"""``woperator cells``"""

from pathlib import Path
from typing import Annotated, Any

import typer

from napari_woperator import cells
from napari_woperator.base.errors import InputError
from napari_woperator.cli import console, options
from napari_woperator.segmenters import SEGMENTERS
from napari_woperator.segmenters.settings import SegmenterSettings
from napari_woperator.workflows.batch_jobs import OperatorJob, SegmenterJob
from napari_woperator.workflows.counting import DEFAULT_METHOD, SUMMARY_FILE, CountingJob, count_folder

Method = Annotated[
    str | None,
    typer.Option(help=f"What finds the cells: {', '.join(SEGMENTERS)}.", show_default=DEFAULT_METHOD),
]
OperatorFile = Annotated[Path | None, typer.Option(help="A .wop file that finds the cells instead.")]
FromMasks = Annotated[bool, typer.Option("--from-masks", help="IMAGES are masks already, from any tool.")]

_MOST_IMAGES_SHOWN = 20


def register(app: typer.Typer) -> None:
    """Add the command."""
    owners = {"cells": cells.CountSettings} | {name: entry.Settings for name, entry in SEGMENTERS.items()}
    app.command("cells")(options.with_settings(owners)(_cells))


def _cells(
    images: options.Images,
    output: options.OutputFolder,
    method: Method = None,
    operator: OperatorFile = None,
    from_masks: FromMasks = False,
    pixel_size: options.PixelSize = None,
    channel_axis: options.ChannelAxisOption = None,
    overwrite: options.Overwrite = False,
    scheduler: options.Scheduler = None,
    **settings: Any,
) -> None:
    """Count, measure and classify cells: a table and an overlay for each image, and one summary."""
    if (method is not None) + (operator is not None) + from_masks > 1:
        raise InputError("Give only one of --method, --operator and --from-masks.")
    finder: SegmenterJob | OperatorJob | None = None
    if operator is not None:
        from napari_woperator.operators import load

        finder = OperatorJob(load(operator), pixel_size, channel_axis=channel_axis)
    elif not from_masks:
        others = {
            name: settings.pop(name) for name in settings.keys() - cells.CountSettings.model_fields.keys()
        }
        others |= {name: settings[name] for name in settings.keys() & SegmenterSettings.model_fields.keys()}
        finder = SegmenterJob(method or DEFAULT_METHOD, others, channel_axis=channel_axis)
    job = CountingJob(finder, settings, pixel_size)
    with console.progress_bar("Counting") as progress:
        report, summary = count_folder(
            job, images, output, overwrite=overwrite, scheduler=scheduler, progress=progress
        )
    if report.summaries:
        hidden = {"image": len(report.summaries) > _MOST_IMAGES_SHOWN, "all": len(summary) == 2}
        for row in summary.to_dict("records"):
            if not hidden.get(row["scope"]):
                console.say(
                    f"{'All' if row['scope'] == 'all' else row['name']}: {cells.describe_summary(row)}"
                )
        console.say(f"The summary is in {output / SUMMARY_FILE}.")
    console.finish_batch(report)
