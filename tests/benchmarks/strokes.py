"""Learning from a simulated painter's strokes, beside the forest given the same strokes."""

import logging
import sys

import numpy as np

import napari_woperator as wop
from napari_woperator.operators import PlaneCache, warm_up
from tests.benchmarks import forest, painter
from tests.benchmarks.operators import dice
from tests.benchmarks.timing import print_table, timed
from tests.real_data import read_split

SCORED = (0, 3, 6, 12)
IMAGES = 12


def session(image, truth, rng):
    """Yield both methods' Dice and seconds. Corrections answer our errors and the forest's in turn."""
    features, cache = forest.features(image), PlaneCache()
    strokes = painter.first_strokes(truth, rng)

    def ours():
        return wop.train(image, strokes, sparse=True, cache=cache).on(image, cache=cache).labels()

    def theirs():
        return forest.predict(forest.fit(features[strokes > 0], strokes[strokes > 0]), features) - 1

    for count in range(SCORED[-1] + 1):
        seconds, result = timed(ours)
        result = result - (result > 0)
        if count in SCORED or count % 2:
            peer_seconds, peer = timed(theirs)
        if count in SCORED:
            yield dice(truth, result), dice(truth, peer), seconds, peer_seconds
        painter.correct(strokes, truth, peer if count % 2 else result, rng)


def measure(name):
    images, truths = read_split(name, "test")
    step = max(len(images) // IMAGES, 1)
    pairs = list(zip(images, truths, strict=True))[::step][:IMAGES]
    runs = np.array([list(session(*pair, np.random.default_rng(seed))) for seed, pair in enumerate(pairs)])
    scores = [f"{ours:.3f} / {theirs:.3f}" for ours, theirs in runs[..., :2].mean(axis=0)]
    seconds, peer_seconds = np.median(runs[..., 2:], axis=(0, 1))
    return [name, *scores, 1000 * seconds, 1000 * peer_seconds, peer_seconds / seconds]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warm_up()
    header = ["Dice, ours / forest", "first strokes", *(f"+{count}" for count in SCORED[1:])]
    rows = [measure(name) for name in sys.argv[1:] or ("bccd", "cellavision", "bbbc041")]
    print_table([*header, "ours, ms", "forest, ms", "ratio"], rows)
