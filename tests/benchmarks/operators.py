"""Both learners beside the forest: accuracy, lighting and speed. Name sets to run only those."""

import logging
import sys

import numpy as np
from scipy import ndimage

import napari_woperator as wop
from tests.benchmarks import forest
from tests.benchmarks.timing import print_table, timed
from tests.real_data import read_split

LIGHTING = {
    "exposure 0.6": 0.6,
    "exposure 0.75": 0.75,
    "exposure 1.1": 1.1,
    "gains 1.15, 1, 0.85": (1.15, 1, 0.85),
    "gains 0.85, 1, 1.15": (0.85, 1, 1.15),
    "gains 1, 1.15, 1": (1, 1.15, 1),
    "gains 1, 0.85, 1": (1, 0.85, 1),
}


def dice(truth, result):
    total = np.count_nonzero(truth) + np.count_nonzero(result)
    return 2 * np.count_nonzero((truth > 0) & (result > 0)) / total if total else 1.0


def mean_dice(truths, results, value=None):
    pairs = zip(truths, results, strict=True)
    return float(np.mean([dice(a, b) if value is None else dice(a == value, b == value) for a, b in pairs]))


def pooled_dice(truths, results):
    return dice(*(np.concatenate([mask.ravel() for mask in masks]) for masks in (truths, results)))


def relit(image, gains):
    return np.clip(np.round(image * np.array(gains)), 0, 255).astype(np.uint8)


def crops(images, masks):
    """Cut out each white cell with a little of its surroundings."""
    for image, mask in zip(images, masks, strict=True):
        for box in ndimage.find_objects(ndimage.label(mask)[0]):
            box = tuple(slice(max(span.start - 20, 0), span.stop + 20) for span in box)
            if np.count_nonzero(mask[box]) > 1000:
                yield image[box], mask[box]


def applied(function, images):
    function(images[0])
    seconds, results = timed(lambda: [function(image) for image in images])
    return results, sum(result.size for result in results) / seconds / 1e6


def measure(name):
    (images, masks), (tests, truths) = read_split(name, "train"), read_split(name, "test")
    wop.train(images[:1], masks[:1])
    seconds, operator = timed(lambda: wop.train(images, masks))
    ours, speed = applied(operator.apply, tests)
    if name == "jung":
        return print_table([name, "boosted"], [["pooled Dice", pooled_dice(truths, ours)]])

    peer_seconds, trees = timed(lambda: forest.train(images, masks))
    theirs, peer_speed = applied(lambda image: forest.predict(trees, forest.features(image)), tests)
    rows = [["Dice", mean_dice(truths, ours), mean_dice(truths, theirs), ""]]
    for value, part in zip(operator.values[1:], ("cytoplasm", "nucleus"), strict=False):
        if len(operator.values) == 3:
            rows.append(
                [f"{part} Dice", mean_dice(truths, ours, value), mean_dice(truths, theirs, value), ""]
            )
    rows.append(["train, s", seconds, peer_seconds, peer_seconds / seconds])
    rows.append(["apply, Mpx/s", speed, peer_speed, speed / peer_speed])
    for change, gains in LIGHTING.items():
        rows.append(
            [f"Dice, {change}", mean_dice(truths, [operator.apply(relit(t, gains)) for t in tests]), "", ""]
        )
    if name == "bccd":
        from_crops = wop.train(*map(list, zip(*crops(images, masks), strict=True)))
        rows.append(["Dice, trained on crops", mean_dice(truths, map(from_crops.apply, tests)), "", ""])
        table = wop.train(images, [mask > 0 for mask in masks], learner="table", window=3, combine="any")
        results, table_speed = applied(table.apply, tests)
        rows.append(["table, pooled Dice", pooled_dice(truths, results), "", ""])
        rows.append(["table, apply, Mpx/s", table_speed, peer_speed, table_speed / peer_speed])
    return print_table([name, "ours", "forest", "ratio"], rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name in sys.argv[1:] or ("bccd", "cellavision", "bbbc041", "jung"):
        measure(name)
