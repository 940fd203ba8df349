import numpy as np
import pytest

from ause_ros import InputError
from ause_ros.core.scores import predicted

P = np.array([[0.5, 0.25, 0.125, 0.125], [0, 0, 1, 0]])


@pytest.mark.parametrize("kind", ["f2", ">f4", "f8"])
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("unlabeled", [0, 1])
def test_probabilities_and_logits_give_the_same(kind, logits, unlabeled):
    scores = np.pad(P, ((0, 0), (unlabeled, 0)))
    with np.errstate(divide="ignore"):
        fields = predicted((np.log(scores) + 3 if logits else scores).astype(kind), 4)
    assert list(fields) == ["index", "confidence", "predictive_uncertainty"]
    assert fields["index"].tolist() == [1, 3]
    assert fields["confidence"] == pytest.approx([0.5, 1], abs=1e-3)
    assert fields["predictive_uncertainty"] == pytest.approx([1.75 / 2, 0], abs=1e-3)  # bits, of 2


def test_members_that_disagree_have_model_uncertainty():
    members = np.array([[[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]])
    fields = predicted(members, 2)
    assert fields["predictive_uncertainty"] == pytest.approx([1, 1])
    assert fields["model_uncertainty"] == pytest.approx([1, 0], abs=1e-6)
    assert fields["data_uncertainty"] == pytest.approx([0, 0.5])


def test_unlabeled_and_nan_are_no_prediction():
    fields = predicted(np.array([[0.8, 0.2, 0], [np.nan] * 3, [0, 0, 0], [0.2, 0.2, 0.6]]), 2)
    assert fields["index"].tolist() == [0, 0, 0, 2]
    assert fields["confidence"] == pytest.approx([0, 0, 0, 0.75])
    assert fields["predictive_uncertainty"][:3].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("scores", "cause"),
    [(P, "C = 19"), (np.ones((2, 19), int), "int64"), (np.full((2, 19), 0.5), "add up to 9.50")],
)
def test_other_arrays_are_refused(scores, cause):
    with pytest.raises(InputError, match=cause):
        predicted(scores, 19)
