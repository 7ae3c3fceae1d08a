"""What the train widget tells the user to do next."""

from napari_woperator.widgets.live_desk import Desk
from napari_woperator.widgets.live_layers import MASK


def next_step(desk: Desk, *, trained: bool) -> str:
    """Return a sentence or two for the state of the work."""
    work, shown = desk.work, desk.current
    used, count = work.used_values(), len(work.labelled)
    learnt = f"Trained on {count} image{'s' * (count != 1)}."
    if len(used) > 1 and not trained:
        return "The labels or settings have changed since the last result. Press Train."
    if shown is None:
        if trained:
            return f"{learnt} Save the operator, or open an image to see its result."
        if work.examples:
            return "Click an image in the list to go on with it."
        return "Open an image or a folder of images. If you have masks, press Add folders."
    if not shown.editable:
        if trained:
            return f"{learnt} Press Start painting to correct this image, or save the operator."
        return "Press Start painting. If you have labels for this image, choose them and add them."
    if shown.window.tag and not shown.window.is_in_view(desk.viewer):
        return "This image is painted one part at a time. Press Start painting to paint on the part in view."
    if shown.is_brush_wasted():
        counts = shown.brush_kind()
        return f"Paint on this layer is ignored here, in favour of the {counts}. Press Start painting."
    unpainted = [entry.name for entry in work.classes if entry.value not in used]
    if shown.brush_kind() == MASK and trained:
        return (
            f"{learnt} This one has a complete mask, which you can correct with the brush. "
            "Go on to another image, save the operator or segment a folder."
        )
    if unpainted:
        choose = "" if desk.brush.name == unpainted[0] else " Click it in the list, or press C."
        where = " inside the frame" if shown.window.tag else ""
        return f"Paint a stroke or two of {unpainted[0]}{where}.{choose}"
    return (
        f"{learnt} Paint over mistakes; U finds where a stroke helps most. "
        "When it is right, save the operator or segment a folder."
    )
