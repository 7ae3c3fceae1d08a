import numpy as np
import pytest
import tifffile

import napari_woperator as wop
from napari_woperator import io
from napari_woperator.metrics import METRICS, evaluation
from napari_woperator.workflows.scoring import score_files
from tests.smear_folders import save, smears


@pytest.fixture(scope="module")
def masks():
    return smears(3)[1]


def test_files_are_paired_by_name_and_drifting_classes_share_a_row(tmp_path, masks):
    truths = [np.where(masks[0] == 155, 161, masks[0]), *masks[1:]]
    save(tmp_path / "truth", truths, "BloodImage_Mask_{}.png")
    scores = score_files(tmp_path / "truth", save(tmp_path / "out", masks, "BloodImage_{}.bmp"))
    assert scores.means["dice"].to_dict() == {"foreground": 1, "155": 1, "255": 1}
    assert list(scores.table["image"].unique()) == ["BloodImage_0", "BloodImage_1", "BloodImage_2"]
    assert not scores.problems


@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize("fault", ["missing", "corrupt", "size", "ambiguous"])
def test_a_missing_prediction_never_improves_a_mean(tmp_path, masks, fault, blank):
    truths = save(tmp_path / "truth", [masks[0], masks[1] * (not blank), masks[2]])
    out = save(tmp_path / "out", [masks[0], np.roll(masks[1], 40, axis=1), masks[2]])
    before = score_files(truths, out).means
    if fault == "missing":
        (out / "field_1.png").unlink()
    elif fault == "corrupt":
        (out / "field_1.png").write_bytes(b"no picture")
    elif fault == "size":
        io.write_labels(out / "field_1.png", masks[1][:50])
    else:
        save(out, masks[1:2], "field_1.bmp")
    scores = score_files(truths, out)
    assert len(scores.problems) == 1
    assert "field_1" in scores.problems[0]
    assert list(scores.table.query("status != 'scored'")["image"].unique()) == ["field_1"]
    for name, metric in METRICS.items():
        assert (metric.sign * scores.means[name] <= metric.sign * before[name]).all(), name


def test_a_class_missed_in_one_image_counts_against_its_mean(tmp_path):
    truths = [np.pad(np.full((9, 9), value, np.uint8), 5) for value in (1, 2)]
    scores = score_files(save(tmp_path / "a", truths), save(tmp_path / "b", [truths[0], truths[1] * 0]))
    assert scores.means["dice"].to_dict() == {"foreground": 0.5, "1": 1, "2": 0.5}
    assert scores.means["hausdorff"].to_dict() == {"foreground": np.inf, "1": 0, "2": np.inf}


def test_an_unreadable_truth_is_named_and_the_rest_are_scored(tmp_path, masks, notices):
    truths, out = save(tmp_path / "truth", masks[:2]), save(tmp_path / "out", masks)
    (truths / "field_0.png").write_bytes(b"")
    scores = score_files(truths, out)
    assert list(scores.table["image"].unique()) == ["field_1"]
    assert "field_0.png is left out" in scores.problems[0]
    assert any("field_2.png" in notice for notice in notices)


def test_a_blank_sheet_among_masks_on_white_is_empty(tmp_path, notices):
    cell = np.pad(np.ones((9, 9), np.uint8), 12)
    truths = save(tmp_path / "truth", [255 - 255 * cell, 255 - 255 * cell, np.full_like(cell, 255)])
    assert score_files(truths, save(tmp_path / "out", [cell, cell, cell * 0])).means["dice"].item() == 1
    assert len(notices) == 1


def test_saved_labels_are_read_as_they_were_written(tmp_path):
    crowded = np.full((30, 30), 255, np.uint8)
    crowded[10:14, 10:14] = 0
    io.write_labels(tmp_path / "a.png", crowded)
    assert score_files(tmp_path / "a.png", tmp_path / "a.png").means["tp"].item() == 900 - 16


def test_distances_are_in_micrometres_where_the_size_is_known(tmp_path, masks):
    truth, moved = masks[0], np.roll(masks[0], 3, axis=0)
    out = save(tmp_path / "out", [moved])
    tifffile.imwrite(tmp_path / "field_0.tif", truth, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    for given, size in ((None, 0.25), (2, 2)):
        scores = score_files(tmp_path / "field_0.tif", out, pixel_size=given)
        assert scores.unit == "µm"
        assert scores.table["baddeley"][0] == pytest.approx(size * wop.evaluate(truth, moved).baddeley)
    with pytest.raises(wop.InputError, match="positive"):
        score_files(out, out, pixel_size=-1)


def test_a_region_is_one_file_or_one_for_each_mask(tmp_path, masks):
    truths, region = save(tmp_path / "truth", masks), np.zeros_like(masks[0])
    region[:10] = 255
    regions = save(tmp_path / "regions", [region, 255 - region, region])
    for given, rows in ((regions / "field_0.png", [10, 10, 10]), (regions, [10, 86, 10])):
        table = score_files(truths, truths, region=given).table.query("`class` == 'foreground'")
        assert list((table["tp"] + table["tn"]) / 128) == rows
    (regions / "field_1.png").unlink()
    with pytest.raises(wop.InputError, match=r"no region.*field_1"):
        score_files(truths, truths, region=regions)


def test_slides_get_overlap_scores_and_advice(tmp_path, masks, monkeypatch, notices):
    monkeypatch.setattr(evaluation, "WHOLE_IMAGE_PIXELS", 1000)
    io.write_labels(tmp_path / "slide.ome.zarr", masks[0])
    scores = score_files(tmp_path / "slide.ome.zarr", tmp_path / "slide.ome.zarr")
    assert set(scores.means["dice"]) == {1}
    assert "hausdorff" not in scores.means
    assert "score a crop" in notices[-1]
