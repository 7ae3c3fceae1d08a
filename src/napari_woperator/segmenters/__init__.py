"""The four classical segmenters, with the preparation and clean-up that they share."""

from napari_woperator.segmenters.registry import SEGMENTERS, find_field, segment

__all__ = ["SEGMENTERS", "find_field", "segment"]
