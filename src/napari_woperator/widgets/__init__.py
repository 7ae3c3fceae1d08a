"""The napari front end. No other package imports napari or Qt."""
