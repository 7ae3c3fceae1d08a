"""The table learner against counting by hand."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import napari_woperator as wop

SQUARE = np.ones((3, 3), bool)


def configurations(image, footprint):
    padding = [(side // 2,) * 2 for side in footprint.shape] + [(0, 0)]
    windows = sliding_window_view(np.pad(np.atleast_3d(image), padding, "symmetric"), footprint.shape, (0, 1))
    return [window[:, footprint].tobytes() for row in windows for window in row]


def equation_3(train, labels, image, footprint=SQUARE):
    """Return the likeliest label of each configuration, the lowest on a tie, and -1 where it is unseen."""
    counts = defaultdict(Counter)
    for configuration, label in zip(configurations(train, footprint), labels.ravel().tolist(), strict=True):
        counts[configuration][label] += 1
    best = {key: max(sorted(counter), key=counter.get) for key, counter in counts.items()}
    return np.reshape([best.get(key, -1) for key in configurations(image, footprint)], image.shape[:2])


def speckled(seed, *channels, classes=2):
    rng = np.random.default_rng(seed)
    train, image = rng.choice(np.uint8([3, 140, 255]), (2, 30, 30, *channels), p=[0.8, 0.1, 0.1])
    return train, rng.integers(classes, size=(30, 30)), image


@given(st.integers(0, 10**6), st.integers(2, 4), st.sampled_from([(3, 3), (1, 5), (5, 3), (1, 1)]))
def test_seen_configurations_follow_equation_3(seed, classes, shape):
    train, labels, image = speckled(seed, classes=classes)
    footprint = np.random.default_rng(seed).random(shape) < 0.7
    footprint[0, 0] = True
    expected = equation_3(train, labels, image, footprint)
    operator = wop.train(train, labels, learner="table", window=footprint, levels=256)
    assert np.array_equal(operator.apply(image)[expected >= 0], expected[expected >= 0])
    assert operator.seen_share(image) == pytest.approx(np.mean(expected >= 0))


@pytest.mark.parametrize(("combine", "votes"), [("any", 1), ("majority", 2), ("all", 3)])
def test_channels_vote(combine, votes):
    train, labels, _ = speckled(0, 3)
    found = sum(equation_3(train[..., channel], labels, train[..., channel]) for channel in range(3))
    operator = wop.train(train, labels, learner="table", window=3, levels=256, combine=combine)
    assert np.array_equal(operator.apply(train), found >= votes)


def test_the_product_lets_a_sure_channel_outvote_two_unsure_ones():
    image = np.full((1, 10, 3), 200, np.uint8)
    image[0, :4, 0] = 20
    labels = image[..., 0] < 100
    for combine, expected in (("product", labels), ("majority", np.zeros_like(labels))):
        operator = wop.train(image, labels, learner="table", window=1, combine=combine)
        assert np.array_equal(operator.apply(image), expected)


@pytest.mark.parametrize(
    ("settings", "seen", "footprint"),
    [
        ({"combine": "joint"}, lambda image: image, SQUARE),
        ({"channel": 2}, lambda image: image[..., 2], SQUARE),
        ({"channel": "mean"}, lambda image: image.mean(axis=2).round(), SQUARE),
        ({"channel": 0, "levels": 2}, lambda image: image[..., 0] // 128, SQUARE),
        (
            {"channel": 0, "shape": "cross"},
            lambda image: image[..., 0],
            np.array([[0, 1, 0], [1] * 3, [0, 1, 0]]),
        ),
    ],
)
def test_what_the_table_looks_at(settings, seen, footprint):
    train, labels, _ = speckled(1, 3)
    operator = wop.train(train, labels, learner="table", **{"levels": 256, **settings})
    assert np.array_equal(operator.apply(train), equation_3(seen(train), labels, seen(train), footprint > 0))


def test_unseen_configurations_back_off():
    rng = np.random.default_rng(0)
    train, image = rng.integers(256, size=(2, 60, 60), dtype=np.uint8)
    operator = wop.train(train, train < 128, learner="table", window=5, levels=256)
    assert operator.seen_share(image) == 0
    assert np.mean(operator.apply(image) == (image < 128)) > 0.99


@pytest.mark.parametrize(
    "settings", [{"window": 4}, {"window": 33}, {"channel": 3}, {"window": [[0]]}, {"size": 3}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(wop.InputError, match=r"window|channel|footprint|no setting"):
        wop.train(*speckled(0, 3)[:2], learner="table", **settings)
