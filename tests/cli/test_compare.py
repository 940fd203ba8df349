import numpy as np
import pytest

from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.report.folder import write_report
from tests.scenes import cloud_of, predictions_of

XYZ = np.random.default_rng(0).uniform(-40, 40, (3000, 3))
TRUTH = np.repeat([10, 40, 70], 1000)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """In A a tenth of car is taken for road. In B a fifth is, and all of vegetation too."""
    folders = []
    for seed, wrong in enumerate([np.arange(3000) < 100, (np.arange(3000) < 200) | (TRUTH == 70)]):
        evaluator = Evaluator(EvaluationSettings())
        evaluator(
            "0", predictions_of(XYZ, np.where(wrong, 40, TRUTH), 0.3 + wrong / 2), cloud_of(XYZ, label=TRUTH)
        )
        evaluator.result.segmenter = {"model": "m", "seed": seed}
        folders.append(tmp_path_factory.mktemp("report"))
        write_report(evaluator.result, folders[-1])
    return folders


def test_the_mean_is_over_common_classes_and_losses_are_flagged(ause, reports):
    code, printed = ause("compare", *reports)
    (mean,) = [line.split() for line in printed.splitlines() if "mean of 2" in line]
    assert (code, mean[3:5]) == (0, [f"{(0.9 + 1 / 1.1) / 2:.2f}", f"{(0.8 + 1 / 2.2) / 2:.2f}"])
    assert "lost: vegetation is never_correct in B" in printed
    assert "seed differs: 0 in A, 1 in B" in printed
    assert "scans or labels differ" not in printed


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["--gate=car:iou>=0.8"], 0, "passed"),
        (["--gate=car:iou>0.8"], 1, "it is 0.8000"),
        (["--gate=car:iou_change>=-0.05"], 1, "it is -0.1000"),
        (["--gate=road: skill_model >= .99"], 0, "passed"),
        (["--gate=vegetation:ause<=1"], 1, "no score"),
        (["--gate=pole:iou>=0", "--waive=pole"], 1, "no score"),
        (["--gate=ause<=1"], 1, "never correct: vegetation"),
        (["--gate=ause<=1e-3", "--gate=iou>0.6", "--waive=vegetation"], 0, "passed"),
        (["--gate=cra:iou>0"], 2, "no class 'cra'"),
    ],
)
def test_gates_set_the_exit_code(ause, reports, arguments, code, said):
    found, printed = ause("compare", *reports, *arguments)
    assert (found, said in printed) == (code, True), printed
