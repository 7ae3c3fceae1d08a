import numpy as np

import napari_woperator as wop
from napari_woperator.cells import ShapeRule, count_cells
from tests.benchmarks.cells import PIPELINES, chula_scores, erythrocytes


def test_marked_cells_get_an_object_of_their_own(data):
    own, objects_a_mark = chula_scores(PIPELINES["otsu, split_cells"])
    assert own >= 0.97
    assert objects_a_mark <= 1.10


def test_the_default_rule_classifies_real_cells(data):
    truth, measures = erythrocytes(from_images=False)
    assert np.mean(ShapeRule().classify(*measures.T) == truth) >= 0.93


def test_real_white_cells_stay_whole(data):
    for path in sorted((data / "cellavision" / "train" / "masks").iterdir()):
        assert count_cells(wop.read_mask(path))[1]["status"].tolist() == ["white"]
