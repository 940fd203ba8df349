import doctest
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from ause_ros import InputError
from ause_ros.core.classes import ClassSet
from ause_ros.evaluation import arrays
from ause_ros.evaluation.arrays import Scorer, score
from ause_ros.metrics import ause, roc
from tests.scenes import exact_ause

RNG = np.random.default_rng(0)
LABELS = RNG.integers(4, size=3000)
LOGITS = RNG.normal(0, 1, (5, 3000, 4)) + np.eye(4)[LABELS]
PASSES = softmax(LOGITS, axis=-1)


@pytest.mark.parametrize("module", [arrays, ause, roc])
def test_the_examples_hold(module):
    assert doctest.testmod(module).failed == 0


def test_passes_give_all_three_uncertainties():
    mean = PASSES.mean(axis=0)
    by_definition = {
        "predictive": entropy(mean, axis=-1),
        "model": entropy(mean, axis=-1) - entropy(PASSES, axis=-1).mean(axis=0),
        "data": (1 - PASSES.max(axis=-1)).mean(axis=0),
    }
    own = (LABELS == 2) | (mean.argmax(axis=1) == 2)
    right = (mean.argmax(axis=1) == LABELS)[own]
    expected = {measure: exact_ause(right, values[own]) for measure, values in by_definition.items()}
    for scores in PASSES, LOGITS:
        found = score(scores, LABELS).classes["2"]
        assert (found.iou, found.ause) == (pytest.approx(right.mean()), pytest.approx(expected, abs=2e-3))


def test_labels_alone_give_iou_and_no_ause():
    found = score([0, 0, 1, 255, 1], [0, 1, 1, 1, 255], ["car", "road"], ignore=255)
    road = found.classes["road"]
    assert (road.iou, road.precision, road.recall, found.overall.coverage) == (1 / 3, 1, 1 / 3, 0.75)
    assert (found.has_uncertainty, road.ause, found.overall.chance) == (False, {"predictive": None}, None)
    ranked = score([0, 0], [0, 1], uncertainty=[9, 1])
    assert ranked.classes["0"].ause == {"predictive": pytest.approx(0.5)}


def test_an_ignored_column_is_no_class():
    found = score([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7], [0.1, 0.7, 0.2]], [1, 2, 0], ignore=0)
    assert {name: figures.iou for name, figures in found.classes.items()} == {"1": 0, "2": 1}


def test_a_class_set_takes_raw_and_coarser_ids():
    classes = ClassSet.load()
    scores = np.eye(20)[[classes.index("pole"), classes.index("car"), 0]]
    assert score(scores, [80, 252 + (7 << 16), 10], "semantickitti").classes["car"].recall == 0.5
    coarse = score(scores[:, 1:], [28, 17, 0], "semantickitti", label_classes="nuscenes-as-semantickitti")
    assert (coarse.classes["manmade"].iou, coarse.overall.accuracy) == (1, 1)


def test_batches_pool():
    scorer = Scorer(4)
    for part in slice(1000), slice(1000, None):
        scorer.update(PASSES[0, part], LABELS[part])
    assert scorer.compute().classes == score(PASSES[0], LABELS).classes
    with pytest.raises(InputError, match="another kind"):
        scorer.update(LABELS, LABELS)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((PASSES[0], LABELS[1:]), "3000 predictions"),
        ((PASSES[0], LABELS - 1), "hold -1.*`ignore`"),
        ((PASSES[0], LABELS, 5), "must end in 5 classes"),
        ((PASSES[0, :, 0], LABELS), "whole numbers"),
    ],
)
def test_bad_arrays_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        score(*arguments)


def test_it_needs_no_torch():
    program = "import sys; sys.modules.update(torch=None); from ause_ros.evaluation.arrays import score"
    subprocess.run([sys.executable, "-c", f"{program}; score([[0.4, 0.6]], [1])"], check=True)
