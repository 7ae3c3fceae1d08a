"""Timing each widget's main button in a real viewer."""

from contextlib import contextmanager

import napari
from qtpy.QtCore import QEventLoop, QTimer

from tests.benchmarks.timing import timed

WIDGETS = {
    "train": ("Train and paint", "train_button"),
    "apply": ("Apply an operator", "apply_button"),
    "evaluate": ("Score against ground truth", "score_button"),
    "cells": ("Count and classify cells", "count_button"),
}


@contextmanager
def docked(name):
    # The window stays hidden: under Xvfb the CPU would draw it, which a graphics card does elsewhere.
    viewer = napari.Viewer(show=False)
    yield viewer, viewer.window.add_plugin_dock_widget("napari-woperator", name)[1]
    viewer.close()


def wait_for(widget):
    loop = QEventLoop()
    while widget.busy:
        QTimer.singleShot(5, loop.quit)
        loop.exec()
    assert not widget.failed, widget.status.text()


def press(widget, button):
    wait_for(widget)
    return timed(lambda: (button.click(), wait_for(widget)))[0]


def time_widget(feature, inputs, name):
    """Return the seconds from the first press to the finished layers, with the kernels loaded."""
    image, mask, prediction = inputs.arrays(name)
    inputs.call(feature, "small")()
    title, button = WIDGETS.get(feature, ("Classical segmenters", "segment_button"))
    with docked(title) as (viewer, widget):
        if feature == "evaluate":
            widget.truth.layer = viewer.add_labels(mask, name="truth")
            viewer.add_labels(prediction)
        else:
            widget.image.layer = viewer.add_image(image)
        if feature == "train":
            widget.live.setChecked(False)
            widget.labels.chooser.layer = viewer.add_labels(mask)
            widget.labels.mask_button.click()
        elif feature == "apply":
            widget.use(inputs.operator)
        elif feature not in WIDGETS:
            widget.form.method = feature
        return press(widget, getattr(widget, button))


def time_comparison(images, masks, output, folds):
    with docked("Compare methods") as (_, widget):
        widget.images.path, widget.masks.path, widget.output.path = images, masks, output
        widget.form.set_values({"folds": folds})
        return press(widget, widget.compare_button)
