"""What the scoring widget reads from the viewer: the ticked predictions, and all masks on one grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from napari import Viewer
from napari.layers import Labels, Layer, Shapes
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_woperator.base.images import AnyArray, is_lazy
from napari_woperator.widgets import layers

_VISIBLE_ROWS = 4


class LayerTicks(QListWidget):
    """A list of the layers that `accepts`, to tick. Labels start ticked."""

    changed = Signal()

    def __init__(self, viewer: Viewer, accepts: Callable[[Layer], bool]) -> None:
        super().__init__()
        self._viewer, self._accepts = viewer, accepts
        self._layers: list[Layer] = []
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(1)
        self.refresh()
        self.itemChanged.connect(self.changed)
        events = viewer.layers.events
        for emitter in (events.inserted, events.removed, events.reordered, events.renamed):
            emitter.connect(self.refresh)

    @property
    def ticked(self) -> list[Layer]:
        """The ticked layers, topmost first."""
        states = (self.item(row).checkState() for row in range(self.count()))
        return [
            layer for layer, state in zip(self._layers, states, strict=True) if state == Qt.CheckState.Checked
        ]

    def refresh(self) -> None:
        """List the layers again."""
        known, ticked = self._layers, self.ticked
        with QSignalBlocker(self):
            self.clear()
            self._layers = [layer for layer in reversed(self._viewer.layers) if self._accepts(layer)]
            for layer in self._layers:
                on = layer in ticked if layer in known else isinstance(layer, Labels)
                item = QListWidgetItem(layer.name, self)
                item.setCheckState(Qt.CheckState.Checked if on else Qt.CheckState.Unchecked)
        row_height = max(self.sizeHintForRow(0), self.fontMetrics().height())
        self.setFixedHeight(row_height * min(max(self.count(), 1), _VISIBLE_ROWS) + 8)
        if self.ticked != ticked:
            self.changed.emit()


def filled(layer: Layer) -> Layer:
    """Return a layer in which outlines drawn with the path tool enclose their cells."""
    if not isinstance(layer, Shapes) or "path" not in layer.shape_type:
        return layer
    kinds = [
        "polygon" if kind == "path" and len(outline) > 2 else kind
        for kind, outline in zip(layer.shape_type, layer.data, strict=True)
    ]
    return Shapes(layer.data, shape_type=kinds, name=layer.name, **layers.placement(layer, (0,) * layer.ndim))


@dataclass(frozen=True)
class Snapshot:
    """The masks as they were when scoring began, on the grid of the layer `reference`."""

    reference: Layer
    truth: AnyArray
    region: AnyArray | None
    predictions: dict[str, AnyArray]
    spacing: tuple[float, float]
    unit: str

    @classmethod
    def take(cls, truth: Layer, predictions: Sequence[Layer], region: Layer | None) -> "Snapshot":
        """Read the layers, on the GUI thread."""
        reference = _reference(truth, predictions)
        spacing, unit = layers.spacing_of(reference), layers.unit_of(reference)
        return cls(
            reference,
            layers.labels_on(filled(truth), reference),
            None if region is None else layers.labels_on(filled(region), reference, partial=True),
            {layer.name: layers.labels_on(layer, reference) for layer in predictions},
            spacing,
            "units" if unit == "px" and not np.allclose(spacing, 1) else unit,
        )

    def same_as(self, other: "Snapshot") -> bool:
        """Say whether scoring would surely give the same table."""
        facts = [(own.spacing, own.unit, list(own.predictions)) for own in (self, other)]
        masks = [[own.truth, own.region, *own.predictions.values()] for own in (self, other)]
        return facts[0] == facts[1] and all(
            not (is_lazy(mine) or is_lazy(theirs)) and np.array_equal(mine, theirs)
            for mine, theirs in zip(*masks, strict=True)
        )


def _reference(truth: Layer, predictions: Sequence[Layer]) -> Layer:
    """Prefer the truth's grid. Outlines have none, and a mask read from a file has no scale of its own."""
    if isinstance(truth, Shapes):
        return predictions[0]
    alike = [
        layer
        for layer in (truth, *predictions)
        if layer.data.shape[: layer.ndim] == truth.data.shape[: truth.ndim]
    ]
    return next((layer for layer in alike if _is_placed(layer)), truth)


def _is_placed(layer: Layer) -> bool:
    matrix = layers.to_world(layer, (0,) * layer.ndim)
    return layers.unit_of(layer) != "px" or not np.allclose(matrix, np.eye(len(matrix)))
