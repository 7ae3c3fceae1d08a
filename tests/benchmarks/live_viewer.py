"""The live loop in a real viewer, with real mouse events. Times are wall times, since waiting is the point.

On Linux without a display it runs itself under Xvfb, where OpenGL is drawn by the CPU.
"""

import os
import sys
import tempfile
import time

import numpy as np
import psutil

from napari_woperator.samples import synthetic_smear
from tests.benchmarks.timing import print_table

STROKES = 12
MEMORY_AT = (25, 100, 200, 300)


class Studio:
    def __init__(self, smear, repeats=1):
        import napari
        from qtpy.QtCore import QTimer

        from tests.widgets.painter import Painter

        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 768)
        self.widget = self.viewer.window.add_plugin_dock_widget("napari-woperator", "Train and paint")[1]
        self.viewer.add_image(np.tile(smear.image, (repeats, repeats, 1)), name="smear")
        self.widget.start_painting()
        self.viewer.layers["smear strokes"].brush_size = 6
        self.painter = Painter(self.viewer, self.widget)
        self.truth = 1 + (smear.red_cells > 0)
        self.rng = np.random.default_rng(0)
        self.beats, self.updates = [], []
        self.viewer.layers["smear live result"].events.data.connect(
            lambda _: self.updates.append(time.perf_counter())
        )
        self.heart = QTimer(interval=2)
        self.heart.timeout.connect(lambda: self.beats.append(time.perf_counter()))
        self.heart.start()
        for label in (1, 2, 1, 2):
            self.stroke(label)

    def settle(self, at_least_ms=30):
        from qtpy.QtCore import QEventLoop, QTimer

        loop = QEventLoop()
        while at_least_ms or self.widget.busy:
            QTimer.singleShot(at_least_ms or 10, loop.quit)
            loop.exec()
            at_least_ms = 0
        assert not self.widget.failed, self.widget.status.text()

    def stroke(self, label):
        """Return the seconds from release to the first and the last update, and the longest stall."""
        from scipy import ndimage

        room = ndimage.minimum_filter(self.truth == label, (9, 25), mode="constant")
        row, column = self.rng.choice(np.argwhere(room))
        self.viewer.layers["smear strokes"].selected_label = label
        self.painter.hold((row, column - 8), (row, column + 8))
        self.settle()
        self.updates.clear()
        self.beats[:] = [released := time.perf_counter()]
        self.painter.lift((row, column + 8))
        self.settle()
        self.settle()
        first, last = np.subtract(self.updates or [np.nan], released)[[0, -1]]
        return first, last, np.diff(self.beats).max()

    def measure(self, name):
        first, last, stalls = np.transpose([self.stroke(1 + number % 2) for number in range(STROKES)])
        self.widget.live.setChecked(False)
        alone = max(self.stroke(1 + number % 2)[2] for number in range(STROKES // 2))
        self.widget.live.setChecked(True)
        times = np.median(first), first.max(), np.median(last), stalls.max(), alone
        return [name, *(round(1000 * seconds) for seconds in times)]


def main():
    small = Studio(synthetic_smear(0, (768, 1024)))
    rows = [small.measure("1024×768")]
    small.viewer.close()

    large = Studio(synthetic_smear(0, (750, 1000)), repeats=4)
    rows.append(large.measure("12 megapixels, all in view"))
    large.viewer.scene.camera.center, large.viewer.scene.camera.zoom = (375, 500), 0.7
    rows.append(large.measure("12 megapixels, zoomed in"))
    large.viewer.close()
    header = [
        "to the visible result, median",
        "worst",
        "to the whole result",
        "longest stall",
        "with Live off",
    ]
    print_table(["from mouse release (ms)", *header], rows)

    studio, memory = Studio(synthetic_smear(0)), []
    for number in range(1, MEMORY_AT[-1] + 1):
        seconds = studio.stroke(1 + number % 2)[0]
        if number in MEMORY_AT:
            memory.append([number, psutil.Process().memory_info().rss >> 20, round(1000 * seconds)])
    studio.viewer.close()
    print_table(["strokes on 640×480", "memory of the process (MiB)", "to the result (ms)"], memory)


if __name__ == "__main__":
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        screen = ["-a", "-s", "-screen 0 1600x1000x24"]
        os.execvp("xvfb-run", ["xvfb-run", *screen, sys.executable, "-m", __spec__.name])
    with tempfile.TemporaryDirectory() as os.environ["WOPERATOR_RECOVERY"]:
        main()
