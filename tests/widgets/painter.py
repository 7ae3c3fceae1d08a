"""Painting and typing on a shown viewer's canvas with real Qt events."""

import dask.array as da
import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QOpenGLWidget
from scipy import ndimage

MOVE_MS = 20  # vispy and napari drop mouse moves that come faster


class Painter:
    def __init__(self, viewer, widget):
        self.viewer = viewer
        self.canvas = widget.window().findChild(QOpenGLWidget)

    def point(self, pixel):
        """Where on the canvas a pixel of the active layer is."""
        camera = self.viewer.scene.camera
        world = self.viewer.layers.selection.active.data_to_world(pixel)[-2:]
        down, across = np.subtract(world, camera.center[-2:]) * camera.zoom
        return QPoint(round(across + self.canvas.width() / 2), round(down + self.canvas.height() / 2))

    def hold(self, *pixels):
        """Press on the first pixel and drag over the others."""
        QTest.mousePress(self.canvas, Qt.MouseButton.LeftButton, pos=self.point(pixels[0]))
        for pixel in pixels[1:]:
            QTest.qWait(MOVE_MS)
            QTest.mouseMove(self.canvas, self.point(pixel))
            QTest.qWait(MOVE_MS)

    def lift(self, pixel):
        QTest.mouseRelease(self.canvas, Qt.MouseButton.LeftButton, pos=self.point(pixel))

    def stroke(self, *pixels):
        self.hold(*pixels)
        self.lift(pixels[-1])

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        QTest.keyClick(self.canvas, key, modifier)


def stroke_inside(region, longest=30):
    """The ends of a level stroke through the deepest point of a boolean region."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    reach = min(depth.max() / 2, longest / 2)
    return (row, column - reach), (row, column + reach)


def dab(layer, smear, plane=()):
    """Paint from code: background on the glass and on a red cell, and the class 2 on the white cell."""
    white, red = smear.white_cells, smear.red_cells > 0
    for label, region in ((1, (white == 0) & ~red), (1, red), (2, white == 1), (2, white == 2)):
        layer.paint((*plane, *np.mean(stroke_inside(region), axis=0)), label)


def use_colour_table(widget):
    widget.learner.method = "table"
    widget.learner.forms["table"].set_values({"window": 1, "combine": "joint"})


def dice(truth, result):
    truth, result = truth > 0, np.asarray(result) > 0
    return 2 * np.sum(truth & result) / (truth.sum() + result.sum())


def pyramid(slide):
    """A lazy slide under blank coarser levels, which napari can show without reading the slide."""
    steps = [2**level for level in range(1, int(np.log2(max(slide.shape) / 128)))]
    return [
        slide,
        *(da.zeros((slide.shape[0] // step, slide.shape[1] // step, 3), dtype=np.uint8) for step in steps),
    ]
