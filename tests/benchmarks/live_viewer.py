"""The live loop in a real viewer, with real mouse events. Times are wall times, since waiting is the point.

On Linux without a display it runs itself under Xvfb, where OpenGL is drawn by the CPU.
"""

import time

import napari
import numpy as np
import psutil
from qtpy.QtCore import QEventLoop, QTimer
from scipy import ndimage

from napari_woperator.samples import synthetic_smear
from tests.benchmarks.timing import print_table, with_display
from tests.widgets.painter import Painter

STROKES = 12
MEMORY_AT = (25, 100, 200, 300)


class Studio:
    """A viewer with the train widget on `repeats` × `repeats` copies of a smear, and four strokes painted."""

    def __init__(self, smear, repeats=1):
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 768)
        self.widget = self.viewer.window.add_plugin_dock_widget("napari-woperator", "Train and paint")[1]
        self.viewer.add_image(np.tile(smear.image, (repeats, repeats, 1)), name="smear")
        self.widget.start_painting()
        self.viewer.layers["smear strokes"].brush_size = 6
        self.painter = Painter(self.viewer, self.widget)
        self.shape, self.copies_in_view = smear.red_cells.shape, repeats
        self.room = [
            np.argwhere(ndimage.minimum_filter(region, (9, 25), mode="constant"))
            for region in (smear.red_cells == 0, smear.red_cells > 0)
        ]
        self.rng = np.random.default_rng(0)
        self.beats, self.updates, self.frames = [], [], []
        self.heart = QTimer(interval=2)
        for signal, times in (
            (self.heart.timeout, self.beats),
            (self.viewer.layers["smear live result"].events.data, self.updates),
            (self.painter.canvas.frameSwapped, self.frames),
        ):
            signal.connect(lambda *_, times=times: times.append(time.perf_counter()))
        self.heart.start()
        self.wait_until(lambda: self.frames and not self.widget.busy)
        for number in range(4):
            self.stroke(number)

    def wait_until(self, condition):
        # Unlike QTest.qWait, an event loop never sleeps while events are waiting.
        loop = QEventLoop()
        while True:
            QTimer.singleShot(10, loop.quit)
            loop.exec()
            assert not self.widget.failed, self.widget.status.text()
            if condition():
                return

    def stroke(self, number):
        """Paint background and cell by turns, wait for the result, and return the time of release."""
        corner = self.rng.integers(self.copies_in_view, size=2) * self.shape
        row, column = corner + self.rng.choice(self.room[number % 2])
        self.viewer.layers["smear strokes"].selected_label = 1 + number % 2
        self.painter.hold((row, column - 8), (row, column + 8))
        self.updates.clear()
        self.beats[:] = [released := time.perf_counter()]
        self.painter.lift((row, column + 8))
        self.wait_until(lambda: not self.widget.busy and self.frames[-1] > max(self.updates, default=0))
        return released

    def timed_stroke(self, number):
        """Return the seconds to the first update, its frame and the last update, and the longest stall."""
        released = self.stroke(number)
        frame = min(at for at in self.frames if at > self.updates[0])
        return *np.subtract([self.updates[0], frame, self.updates[-1]], released), np.diff(self.beats).max()

    def measure(self, name):
        layer, screen, whole, stalls = np.transpose([self.timed_stroke(number) for number in range(STROKES)])
        times = np.median(layer), layer.max(), np.median(screen), np.median(whole), stalls.max()
        return [name, *(round(1000 * seconds) for seconds in times)]


def main():
    small = Studio(synthetic_smear(0, (768, 1024)))
    rows = [small.measure("1024×768")]
    small.viewer.close()

    large = Studio(synthetic_smear(0, (750, 1000)), repeats=4)
    rows.append(large.measure("12 megapixels, all in view"))
    camera, large.copies_in_view = large.viewer.scene.camera, 1
    camera.center, camera.zoom = (375, 500), 0.6
    rows.append(large.measure("12 megapixels, zoomed in"))
    large.viewer.close()
    header = ["to the updated layer", "worst", "to the screen", "to the whole result", "longest stall"]
    print_table([f"from mouse release (ms, median of {STROKES})", *header], rows)

    studio, memory, seconds = Studio(synthetic_smear(0, (480, 640))), [], []
    for number in range(1, MEMORY_AT[-1] + 1):
        released = studio.stroke(number)
        seconds += [update - released for update in studio.updates[:1]]
        if number in MEMORY_AT:
            recent = round(1000 * np.median(seconds[-STROKES:]))
            memory.append([number, psutil.Process().memory_info().rss >> 20, recent])
    studio.viewer.close()
    print_table(["strokes on 640×480", "memory of the process (MiB)", "to the updated layer (ms)"], memory)


if __name__ == "__main__":
    with_display(main)
