"""The default learner: a W-operator that is a sum of many small tables."""

from napari_woperator.operators.boosted.model import BoostedModel

__all__ = ["BoostedModel"]
