"""From a mask to cells that are counted, measured and sorted by shape. The names are in ``__init__.pyi``."""

import lazy_loader

# Names load on first use, so that a command's help needs the settings but neither numba nor pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
