"""Sample smears: drawn ones with exact truth, and a few real ones to download."""

from napari_woperator.samples.synthetic import Smear, synthetic_smear

__all__ = ["Smear", "synthetic_smear"]
