"""The batch jobs that write one file of labels for each image."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_woperator.base.errors import InputError
from napari_woperator.base.images import AnyArray, ChannelAxis, is_lazy
from napari_woperator.base.progress import notify, silent
from napari_woperator.io import LabelFormat
from napari_woperator.workflows.batch import LABEL_ENDINGS, Summary, Task

if TYPE_CHECKING:
    from napari_woperator.operators import Operator

_ENDINGS = {"auto": LABEL_ENDINGS, "png": (".png",), "tif": (".tif",), "zarr": (".ome.zarr",)}


@dataclass(frozen=True, kw_only=True)
class _LabelJob:
    format: LabelFormat = "auto"
    channel_axis: int | None = None
    """For files that do not say which axis holds their channels."""

    @property
    def endings(self) -> tuple[str, ...]:
        return _ENDINGS[self.format]

    def _pixels(self, task: Task) -> tuple[AnyArray, ChannelAxis]:
        declared = task.image.channel_axis
        named = declared == "auto" and self.channel_axis is not None
        return task.image.pixels, self.channel_axis if named else declared


@dataclass(frozen=True)
class OperatorJob(_LabelJob):
    """Apply a trained operator. `pixel_size`, in micrometres, replaces what the files say."""

    operator: "Operator"
    pixel_size: float | None = None

    def __post_init__(self) -> None:
        from napari_woperator.operators.operator import checked_pixel_size

        checked_pixel_size(self.pixel_size)

    @property
    def identity(self) -> str:
        return f"apply {self.operator.fingerprint} {self.pixel_size} {self.channel_axis} {self.format}"

    def process(self, task: Task) -> Summary:
        pixels, channel_axis = self._pixels(task)
        pixel_size = self.pixel_size or task.image.pixel_size
        labels = self.operator.apply(
            pixels,
            channel_axis=channel_axis,
            pixel_size=pixel_size,
            progress=silent if is_lazy(pixels) else task.progress,
        )
        if sentence := self.operator.unfamiliarity(pixels, channel_axis=channel_axis):
            notify(sentence)
        task.write_labels(labels, pixel_size=pixel_size)
        return {}


@dataclass(frozen=True)
class SegmenterJob(_LabelJob):
    """Run a classical segmenter. Bad settings are refused at once."""

    method: str
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def identity(self) -> str:
        from napari_woperator.segmenters import SEGMENTERS

        if self.method not in SEGMENTERS:
            raise InputError(f"There is no method {self.method!r}; choose from {', '.join(SEGMENTERS)}.")
        settings = SEGMENTERS[self.method].Settings.parse(**self.settings)
        return f"segment {self.method} {settings!r} {self.channel_axis} {self.format}"

    def process(self, task: Task) -> Summary:
        from napari_woperator.segmenters import segment

        pixels, channel_axis = self._pixels(task)
        labels = segment(
            pixels, self.method, channel_axis=channel_axis, progress=task.progress, **self.settings
        )
        task.write_labels(np.asarray(labels))
        return {}
