import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image

from napari_woperator import InputError, synthetic_smear
from napari_woperator.samples import bccd


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Stands in for the source in every test here, on the loopback address."""
    for folder in ("Input", "Ground Truth"):
        (tmp_path / folder / "BCCD").mkdir(parents=True)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("WOPERATOR_BCCD_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("WOPERATOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def served(root, number):
    return (
        root / f"Input/BCCD/BloodImage_{number}.jpg",
        root / f"Ground Truth/BCCD/BloodImage_Mask_{number}.png",
    )


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    smear = synthetic_smear(shape=(120, 160))
    image, mask = files = served(tmp_path, "1")
    Image.fromarray(smear.image).save(image)
    Image.fromarray(np.array([0, 155, 255], np.uint8)[smear.white_cells]).save(mask)
    monkeypatch.setattr(
        bccd, "HASHES", {"1": [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]}
    )
    return smear


def test_files_are_downloaded_once(drawn, tmp_path):
    first = bccd.fetch_bccd()
    for file, copy in zip(served(tmp_path, "1"), first[0], strict=True):
        assert copy.read_bytes() == file.read_bytes()
        file.unlink()
    assert bccd.fetch_bccd() == first


def test_a_changed_file_is_discarded(drawn, tmp_path):
    served(tmp_path, "1")[0].write_bytes(b"a login page")
    with pytest.raises(InputError, match="not the expected file"):
        bccd.fetch_bccd()
    assert not list((tmp_path / "cache" / "bccd").iterdir())


def test_the_sample_opens_with_its_credit(drawn, make_napari_viewer):
    image, mask = make_napari_viewer().open_sample("napari-woperator", "bccd")
    assert "Banik" in image.metadata["credit"]
    assert np.array_equal(mask.data[0], drawn.white_cells)


def test_without_a_network_a_sentence_points_to_the_synthetic_sample(server, make_napari_viewer):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"network.*Synthetic blood smear"):
        make_napari_viewer().open_sample("napari-woperator", "bccd")


def test_the_hashes_are_the_real_files(data, tmp_path):
    from napari_woperator.widgets.sample_data import bccd_sample

    for number in bccd.HASHES:
        for file, folder in zip(served(tmp_path, number), ("images", "masks"), strict=True):
            file.write_bytes((data / "bccd" / "train" / folder / file.name).read_bytes())
    (images, *_), (masks, *_) = bccd_sample()
    assert images.shape == (len(bccd.HASHES), 480, 640, 3)
    assert all(np.unique(mask).tolist() == [0, 1, 2] for mask in masks)
