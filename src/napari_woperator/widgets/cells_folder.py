"""Counting the cells of a whole folder from the widget."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from napari_woperator import cells, operators
from napari_woperator.widgets.choosers import OPERATOR_FILES, PathChooser
from napari_woperator.widgets.jobs import Job
from napari_woperator.widgets.panel import Panel, Rows, check_box
from napari_woperator.widgets.tables import Table
from napari_woperator.workflows.batch import BatchReport
from napari_woperator.workflows.batch_jobs import OperatorJob, SegmenterJob
from napari_woperator.workflows.counting import DEFAULT_METHOD, SUMMARY_FILE, CountingJob, count_folder


class FolderCount(Rows):
    """What ``woperator cells`` does. `settings` and `pixel_size` read the widget's form."""

    def __init__(
        self, panel: Panel, settings: Callable[[], dict[str, Any]], pixel_size: Callable[[], float | None]
    ) -> None:
        super().__init__()
        self._panel, self._settings, self._pixel_size = panel, settings, pixel_size
        self.images = PathChooser("Folder of images")
        self.output = PathChooser("Folder for the results")
        self.operator_file = PathChooser("none: Otsu's threshold", files=OPERATOR_FILES)
        self.overwrite = check_box(
            "Overwrite existing results", "Redo finished images, and replace files that were made elsewhere."
        )
        self.run_button = panel.button("Count the folder", self._start, "A run that was stopped resumes.")
        self.table = Table(panel, SUMMARY_FILE)
        self.add_row("Images", self.images, "Subfolders are included, and each gets a summary of its own.")
        self.add_row("Results", self.output, "A table and an overlay for each image, and a summary.")
        self.add_row(
            "Operator", self.operator_file, "A file saved from Train and paint that finds the cells."
        )
        for row in (self.overwrite, self.run_button, self.table):
            self.add(row)

    def _start(self) -> None:
        images, output = (
            self.images.require("a folder of images"),
            self.output.require("a folder for the results"),
        )
        path, overwrite = self.operator_file.path, self.overwrite.isChecked()
        settings, pixel_size = self._settings(), self._pixel_size()

        def work(job: Job) -> tuple[BatchReport, pd.DataFrame]:
            finder = (
                SegmenterJob(DEFAULT_METHOD)
                if path is None
                else OperatorJob(operators.load(path), pixel_size)
            )
            counting = CountingJob(finder, settings, pixel_size)
            return count_folder(counting, images, output, overwrite=overwrite, progress=job.progress)

        self._panel.run("Counting the folder…", work, lambda result: self._show(*result))

    def _show(self, report: BatchReport, summary: pd.DataFrame) -> None:
        self.table.show_frame(summary)
        sentences = [
            f"Folder: {cells.describe_summary(summary.iloc[-1])}",
            report.describe(),
            *report.failed.values(),
        ]
        (self._panel.complain if report.failed else self._panel.say)(" ".join(sentences))
