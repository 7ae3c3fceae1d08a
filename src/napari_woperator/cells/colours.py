"""The colour of each category of object, in overlays and in the viewer."""

COLOURS = {
    "round": (0, 190, 110),
    "elongated": (255, 50, 0),
    "other": (255, 205, 0),
    "white": (0, 170, 255),
    "border": (130, 130, 130),
    "clump": (40, 60, 220),
    "debris": (70, 50, 30),
}
