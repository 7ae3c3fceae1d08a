"""Small folders of smears with masks, for the tests of scoring and of the study."""

import numpy as np
from PIL import Image

import napari_woperator as wop


def smears(count, first_seed=0):
    """Return images, and masks in which red cells are 155 and white cells 255."""
    drawn = [wop.synthetic_smear(first_seed + at, (96, 128), cell_diameter=18) for at in range(count)]
    masks = [
        np.select([own.white_cells > 0, own.red_cells > 0], [255, 155]).astype(np.uint8) for own in drawn
    ]
    return [own.image for own in drawn], masks


def save(folder, arrays, pattern="field_{}.png"):
    """Write the arrays as numbered pictures, and return the folder."""
    folder.mkdir(exist_ok=True)
    for number, array in enumerate(arrays):
        Image.fromarray(array).save(folder / pattern.format(number))
    return folder
