"""The ilastik recipe: scikit-image's multiscale features and scikit-learn's random forest."""

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

PIXELS = 100_000


def features(image):
    channel_axis = -1 if image.ndim == 3 else None
    return multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=channel_axis)


def fit(rows, targets):
    forest = RandomForestClassifier(50, max_depth=12, max_samples=0.25, n_jobs=-1, random_state=0)
    return forest.fit(rows, targets)


def train(images, masks):
    rng = np.random.default_rng(0)
    rows, targets = [], []
    for image, mask in zip(images, masks, strict=True):
        chosen = rng.choice(mask.size, min(PIXELS // len(images), mask.size), replace=False)
        rows.append(features(image).reshape(mask.size, -1)[chosen])
        targets.append(mask.ravel()[chosen])
    return fit(np.concatenate(rows), np.concatenate(targets))


def predict(forest, image_features):
    return forest.predict(image_features.reshape(-1, image_features.shape[-1])).reshape(
        image_features.shape[:2]
    )
