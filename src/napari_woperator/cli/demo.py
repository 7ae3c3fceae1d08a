"""``woperator demo``"""

import os
import subprocess
import sys
from typing import Annotated

import typer

from napari_woperator.cli import console

_PROBE_SECONDS = 60


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("demo")(_demo)


def _demo(
    viewer: Annotated[
        bool, typer.Option(help="Open napari. Without it, or with no display, write a picture.")
    ] = True,
) -> None:
    """Train on synthetic smears, segment and count a new one, and show the result."""
    from napari_woperator.workflows.demo import run_demo

    with console.progress_bar("Training (the first run also compiles)") as progress:
        demo = run_demo(progress)
    for sentence in demo.describe():
        console.say(sentence)
    if viewer:
        obstacle = _obstacle_to_a_window()
        if obstacle is None:
            try:
                from napari_woperator.widgets.demo import show_demo

                return show_demo(demo)
            except Exception as error:
                obstacle = f"napari could not start ({type(error).__name__}: {error})"
        console.say(f"The viewer stays closed: {obstacle}.")
    console.say(f"Wrote a picture to {demo.save_picture()}")
    return None


def _obstacle_to_a_window() -> str | None:
    """Try Qt in another process, since it aborts the one in which it finds no display."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "there is no display"
    command = [sys.executable, "-P", "-m", "napari_woperator.widgets.display_probe"]
    try:
        probe = subprocess.run(command, capture_output=True, timeout=_PROBE_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return "Qt does not answer"
    if probe.returncode == 0:
        return None
    return probe.stdout.decode(errors="replace").strip() or "Qt cannot open the display"
