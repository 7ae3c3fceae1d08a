import numpy as np
import pytest
from PIL import Image

from napari_woperator import io
from napari_woperator.base.errors import InputError


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def named(pairs, images, masks):
    return {image.relative_to(images).as_posix(): mask.relative_to(masks).as_posix() for image, mask in pairs}


NAMINGS = [
    {"a.jpg": "a_mask.png", "b.JPG": "b_expert.bmp", "c é.tif": "C é-GT.png"},
    {"BloodImage_7.jpg": "BloodImage_Mask_7.png", "BloodImage_70.jpg": "BloodImage_Mask_00070.png"},
    {"jung-1a.png": "jung-s-1a.png", "jung-11a.png": "jung-s-11a.png", "jung-1b.png": "jung-s-1b.png"},
    {"jung-1a.png": "jung-s-1a.png"},
    {"img1.png": "mask1.png", "img2.png": "mask2.png"},
    {"one/a.jpg": "one/aMask.png", "two/a.jpg": "two/aMask.png"},
    {"one/image.png": "one/mask.png", "two/image.png": "two/mask.png"},
    {"slide.ome.tif": "slide_labels.ome.tif"},
]


@pytest.mark.parametrize("expected", NAMINGS)
@pytest.mark.parametrize("folders", [("images", "masks"), ("all", "all")])
def test_names_pair(tmp_path, expected, folders, notices):
    images, masks = touch(tmp_path / folders[0], expected), touch(tmp_path / folders[1], expected.values())
    assert named(io.pair_files(images, masks), images, masks) == expected
    assert not notices


def test_names_that_differ_only_in_their_spelling_pair_exactly(tmp_path):
    names = ["1.png", "01.png", "1_raw.png"]
    images, masks = touch(tmp_path / "x", names), touch(tmp_path / "y", names)
    assert named(io.pair_files(images, masks), images, masks) == {name: name for name in names}


def test_a_masks_folder_inside_the_images(tmp_path):
    touch(tmp_path, ["a.png", "truth/a.png"])
    assert io.pair_files(tmp_path, tmp_path / "truth") == [(tmp_path / "a.png", tmp_path / "truth/a.png")]


@pytest.mark.parametrize(("image", "mask"), [("a.jpg", "a.png"), ("a.png", "a.bmp")])
def test_one_stem_in_one_folder_is_told_apart_by_looks(tmp_path, image, mask):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (30, 30), np.uint8)).save(tmp_path / image)
    Image.fromarray(np.tri(30, dtype=bool)).save(tmp_path / mask)
    assert io.pair_files(tmp_path, tmp_path) == [(tmp_path / image, tmp_path / mask)]


def test_leftovers_are_listed_and_never_paired_by_order(tmp_path, notices):
    images = touch(tmp_path / "x", ["a.jpg", "b.jpg", "c.jpg", "p/e.jpg"])
    masks = touch(tmp_path / "y", ["a.png", "c_mask.png", "c_expert.png", "d.png", "q/e.png"])
    assert named(io.pair_files(images, masks), images, masks) == {"a.jpg": "a.png"}
    (notice,) = notices
    assert all(name in notice for name in ("b.jpg", "c.jpg", "c_mask.png", "c_expert.png", "d.png", "e.png"))


@pytest.mark.parametrize(
    ("image", "mask"),
    [("cat.jpg", "dog.png"), ("a_1.jpg", "b_1.png"), ("a.jpg", "a_2.png"), ("image.jpg", "dog.png")],
)
def test_no_pairs_is_an_error(tmp_path, image, mask):
    with pytest.raises(InputError, match=f"{image}.*{mask}"):
        io.pair_files(touch(tmp_path / "x", [image]), touch(tmp_path / "y", [mask]))


def test_two_files_pair_whatever_their_names(tmp_path):
    touch(tmp_path, ["cat.jpg", "dog.png"])
    pair = tmp_path / "cat.jpg", tmp_path / "dog.png"
    assert io.pair_files(*pair) == [pair]


def test_listing_passes_over_what_is_no_image(tmp_path):
    images = ["a2.JPG", "a10.png", "deep/er/b.tif"]
    touch(
        tmp_path,
        [*images, "s.zarr/zarr.json", "s.zarr/x.png", "Thumbs.db", ".DS_Store", "._a2.JPG", "notes.txt"],
    )
    touch(tmp_path, ["$RECYCLE.BIN/deleted.png"])
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    assert io.list_images(tmp_path) == [tmp_path / name for name in [*images, "s.zarr"]]


def test_listing_nothing_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no images"):
        io.list_images(tmp_path)
    with pytest.raises(InputError, match="no file or folder"):
        io.list_images(tmp_path / "absent")
