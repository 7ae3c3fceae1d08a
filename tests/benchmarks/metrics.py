"""All scores of one pair of masks, against the same from SciPy; and overlap scores of a gigapixel slide."""

import tracemalloc

import dask.array as da
import numpy as np
from scipy import ndimage

import napari_woperator as wop
from tests.benchmarks.timing import best_time, print_table, timed
from tests.real_data import DATA


def scipy_scores(truth, prediction):
    truth, prediction = truth > 0, prediction > 0
    tp, wrong = np.count_nonzero(truth & prediction), np.count_nonzero(truth ^ prediction)
    contours = [mask & ~ndimage.binary_erosion(mask, border_value=1) for mask in (truth, prediction)]
    to_truth, to_prediction = (ndimage.distance_transform_edt(~contour) for contour in contours)
    forward = to_truth[contours[1]]
    both = np.concatenate([forward, to_prediction[contours[0]]])
    return {
        "dice": 2 * tp / (2 * tp + wrong),
        "jaccard": tp / (tp + wrong),
        "mse": wrong / truth.size,
        "contour_mean": forward.mean(),
        "contour_variance": np.mean(forward**2),
        "baddeley": np.sqrt(np.mean((to_truth - to_prediction) ** 2)),
        "hausdorff": both.max(),
        "hausdorff_95": np.percentile(both, 95),
        "surface_distance": both.mean(),
    }


def pairs():
    smear = wop.synthetic_smear(0, (1200, 1600), cell_diameter=90)
    truth, prediction = smear.red_cells > 0, wop.segment(smear.image, "otsu") > 0
    yield "synthetic red cells, bool", truth, prediction
    yield "synthetic red cells, 0 and 255", truth * np.uint8(255), prediction * np.uint8(255)
    yield "synthetic white cells, 3 classes", smear.white_cells, np.roll(smear.white_cells, 3, axis=1)
    for path in sorted(DATA.glob("bbbc041/test/images/*"))[:2]:
        truth = wop.read_mask(path.parents[1] / "masks" / path.name)
        yield f"bbbc041 {path.name[:8]}", truth, wop.segment(wop.read_image(path), "otsu")


def against_scipy(name, truth, prediction):
    scores = wop.evaluate(truth, prediction)
    error = max(abs(getattr(scores, key) - value) for key, value in scipy_scores(truth, prediction).items())
    ours = best_time(lambda: wop.evaluate(truth, prediction), 7)
    theirs = best_time(lambda: scipy_scores(truth, prediction))
    return [name, ours * 1000, theirs * 1000, theirs / ours, float(error)]


def slide():
    tile = wop.synthetic_smear(0, (2000, 2000)).red_cells > 0
    blank = da.zeros((32_000, 32_000), dtype=bool, chunks=tile.shape)
    masks = [blank.map_blocks(lambda block, mask=mask: block | mask) for mask in (tile, np.roll(tile, 2, 0))]
    tracemalloc.start()
    seconds, scores = timed(lambda: wop.evaluate(*masks))
    return [blank.size / 1e6, seconds, tracemalloc.get_traced_memory()[1] / 1e6, scores.dice]


if __name__ == "__main__":
    print_table(
        ["1600 × 1200 masks", "ours with objects (ms)", "SciPy (ms)", "times as fast", "largest difference"],
        [against_scipy(*pair) for pair in pairs()],
    )
    print_table(["streamed megapixels", "seconds", "peak arrays (MB)", "Dice"], [slide()])
