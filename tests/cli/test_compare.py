from dataclasses import replace

import numpy as np
import pytest

from ause_ros.cli import terminal
from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.report.compare import Comparison
from ause_ros.report.document import read_report
from ause_ros.report.folder import write_report
from tests.scenes import cloud_of, noisy_pair, predictions_of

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


def report_on(folder, predicted, truth=TRUTH, change=None, **settings):
    """Write the report on one scan. `change` changes the result before that."""
    evaluator = Evaluator(EvaluationSettings().updated(settings))
    evaluator("0", predictions_of(XYZ, predicted, 0.3 + (predicted != truth) / 2), cloud_of(XYZ, label=truth))
    if change:
        change(evaluator.result)
    write_report(evaluator.result, folder)
    return folder


MOSTLY_RIGHT = np.where(np.arange(3000) % 20 == 0, np.roll(TRUTH, 1000), TRUTH)


@pytest.mark.parametrize(
    ("flaw", "predicted", "change"),
    [
        ("lost", MOSTLY_RIGHT, lambda result: result.skip("1", "its file is empty")),
        ("lost", MOSTLY_RIGHT, lambda result: result.warnings.append("the bag is cut short")),
        ("unpaired", MOSTLY_RIGHT, lambda result: result.counts.update(unpaired_labels=1)),
        ("coverage", MOSTLY_RIGHT * (np.arange(3000) % 5 > 0), None),
        ("identical", TRUTH, None),
    ],
)
def test_what_was_not_scored_fails_every_gate(ause, reports, tmp_path, flaw, predicted, change):
    flawed = report_on(tmp_path, predicted, change=change)
    code, printed = ause("compare", reports[0], flawed, "--gate=road:iou>0")
    assert (code, f"--waive {flaw}" in printed) == (1, True), printed
    assert ause("compare", reports[0], flawed, "--gate=road:iou>0", f"--waive={flaw}")[0] == 0
    assert ause("compare", flawed, reports[0], "--gate=road:iou_change>-1")[0] == 1


@pytest.mark.parametrize(
    ("right", "said"),
    [((80, 1000, 1000), "car (IoU 0.08)"), ((300, 300, 300), "only 30% of the points are right")],
)
def test_a_low_ause_does_not_pass_a_model_that_is_mostly_wrong(ause, tmp_path, right, said):
    is_right = np.arange(3000) % 1000 < np.repeat(right, 1000)
    folder = report_on(tmp_path, np.where(is_right, TRUTH, np.roll(TRUTH, -1000)))
    code, printed = ause("compare", folder, folder, "--gate=ause<=0.15")
    assert (code, said in printed) == (1, True), printed


def test_no_number_is_cut_off_in_a_narrow_terminal(reports, monkeypatch, capsys):
    monkeypatch.setattr(terminal.console, "_width", 40)
    terminal.show(Comparison(*map(read_report, reports)).table())
    (car,) = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("car")]
    assert car == ["car", "0.90", "0.80", "-0.10", "0.000", "0.000", "+0.000", "1.00", "1.00", "+0.00"]


def test_two_class_sets_are_compared_in_the_coarser(ause, tmp_path):
    building, pole, car = np.repeat([50, 80, 10], 1000), np.repeat([80, 80, 10], 1000), np.arange(3000) < 200
    fine = report_on(tmp_path / "fine", np.where(car, 10, pole), truth=building)
    nuscenes = np.repeat([28, 28, 17], 1000)
    coarse = report_on(
        tmp_path / "coarse", np.where(car, 10, pole), nuscenes, label_classes="nuscenes-as-semantickitti"
    )
    gates = "--gate=manmade:iou_change>=0", "--gate=manmade:iou_change<=0", "--gate=iou_change>=0"
    code, printed = ause("compare", fine, coarse, *gates)
    (row,) = [line.split() for line in printed.splitlines() if line.startswith("manmade")]
    assert (code, row[1:5], "building" in printed) == (0, ["0.90", "0.90", "+0.00", "–"], False), printed


def test_a_change_is_told_from_noise(ause, tmp_path):
    for name, worse in ("a", 0), ("b", 40):
        evaluator = Evaluator(EvaluationSettings())
        for number in range(8):
            predictions, labels = noisy_pair(number, (number + 1) * 2**30)
            label = predictions.field("label").copy()
            label[np.flatnonzero(label == 10)[:worse]] = 11
            evaluator(
                str(number), replace(predictions, fields={**predictions.fields, "label": label}), labels
            )
        write_report(evaluator.result, tmp_path / name)
    printed = ause("compare", tmp_path / "a", tmp_path / "b")[1]
    rows = {line.split()[0]: line.split() for line in printed.splitlines() if line.strip()}
    assert (rows["car"][3][-1], rows["road"][3], "paired over 8" in printed) == ("*", "+0.00", True), printed


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:500],
        lambda text: "[" * 10**5,
        lambda text: text.replace('"iou": 0.9', '"iou": "0.9"'),
        lambda text: text.replace('"scans_digest"', '"digest"'),
        lambda text: text.replace('"spans"', '"gone"'),
        lambda text: text.replace('"format": 1', '"format": 9'),
    ],
)
def test_a_damaged_report_is_bad_input(ause, reports, tmp_path, damage):
    (tmp_path / "report.json").write_text(damage((reports[0] / "report.json").read_text()))
    code, printed = ause("compare", reports[0], tmp_path)
    assert (code, "error: " in printed) == (2, True), printed
