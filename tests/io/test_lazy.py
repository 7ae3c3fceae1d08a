import numpy as np
import zarr

from napari_woperator.base.images import as_stack
from napari_woperator.io import lazy, read_image


def test_a_slice_of_a_colour_slide_reads_no_more_than_itself(tmp_path, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(700, 700, 3), dtype=np.uint8)
    zarr.create_array(tmp_path / "slide.zarr", data=pixels, chunks=(128, 128, 3))
    sizes = []

    def counted(source, index, read=lazy._Source.__getitem__):
        sizes.append((part := read(source, index)).size)
        return part

    monkeypatch.setattr(lazy._Source, "__getitem__", counted)
    region = np.s_[500:530, 490:540]
    np.testing.assert_array_equal(as_stack(read_image(tmp_path / "slide.zarr"))[region], pixels[region])
    assert sum(sizes) == pixels[region].size
