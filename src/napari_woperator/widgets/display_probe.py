"""A program that succeeds if napari could open a window, and otherwise prints why not or is aborted by Qt."""

import sys


def _obstacle() -> str | None:
    try:
        from qtpy.QtGui import QGuiApplication, QOpenGLContext
    except ImportError:
        return 'Qt is missing or cannot load; pip install "napari-woperator[all]" brings it'
    application = QGuiApplication([])
    if application.platformName() in ("offscreen", "minimal"):
        return "Qt is set to draw off the screen"
    return None if QOpenGLContext().create() else "the display has no OpenGL"


if __name__ == "__main__":
    obstacle = _obstacle()
    print(obstacle or "")
    sys.exit(obstacle is not None)
