import numpy as np
import pytest

from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.settings import EvaluationSettings
from tests.scenes import noisy_pair, read_report


def saved(file, numbers, segmenter=None, **settings):
    evaluator = Evaluator(EvaluationSettings().updated(settings))
    for number in numbers:
        evaluator(str(number % 2), *noisy_pair(number, (number + 1) * 10**8, size=500))
    evaluator.result.sources, evaluator.result.segmenter = ["drive"], segmenter or {}
    evaluator.result.save(file)
    return file


def test_a_part_is_never_added_twice(ause, tmp_path):
    monday, tuesday = saved(tmp_path / "mon.npz", [0, 1]), saved(tmp_path / "tue.npz", [2, 3])
    week = tmp_path / "week"
    assert ause("merge", monday, tuesday, "--out", week)[0] == 0
    code, printed = ause("merge", week, tuesday, "--out", week)
    assert (code, "2 scans are in both" in printed) == (2, True), printed
    assert ause("merge", week, saved(tmp_path / "wed.npz", [4]), "--out", week)[0] == 0
    scans = {row["scan"] for row in read_report(week)["worst_scans"]}
    assert scans == {"drive/0", "drive/1", "drive#2/0", "drive#2/1", "drive#3/0"}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"min_points": 5}, "min_points is 100 in one and 5"),
        ({"fields.predictive": "1-confidence"}, "fields.predictive"),
        ({"promise": 0.9}, "promise"),
        ({"segmenter": {"sensor.height": 2.0}}, "sensor.height"),
        ({"findings.shown": 1, "pairing.tolerance": 0.01}, ""),
    ],
)
def test_settings_that_change_the_counts_must_agree(ause, tmp_path, other, cause):
    parts = saved(tmp_path / "a.npz", [0]), saved(tmp_path / "b.npz", [1], **other)
    code, printed = ause("merge", *parts, "--out", tmp_path)
    assert (code, cause in printed) == (2 if cause else 0, True), printed


@pytest.mark.parametrize("name", ["description", "ledger", "tally.ranks", "profile.sectors", None])
def test_a_damaged_result_is_bad_input(ause, tmp_path, name):
    file = saved(tmp_path / "a.npz", [0])
    if name:
        np.savez(file, **{**np.load(file), name: np.arange(3)})
    else:
        file.write_bytes(file.read_bytes()[:-200])
    code, printed = ause("merge", file, "--out", tmp_path)
    assert (code, "not a whole saved result" in printed) == (2, True), printed
