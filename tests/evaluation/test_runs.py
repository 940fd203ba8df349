"""Nothing that the monitor has finished is lost."""

from dataclasses import replace

import numpy as np
import pytest

from ause_ros import InputError
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import MonitorSettings
from ause_ros.report.document import read_report
from ause_ros.report.folder import write_report
from ause_ros.report.runs import RunFolder
from tests.scenes import noisy_pair

PAIRS = [noisy_pair(number, (number + 1) * 10**8, size=500) for number in range(4)]


def monitor(out, scans, baseline="", uncertainty=None):
    folder = RunFolder(out, baseline)
    live = LiveEvaluation(MonitorSettings(baseline=baseline), folder.save)
    play(live, scans, uncertainty)
    return live, folder


def play(live, scans, uncertainty=None):
    for predictions, labels in PAIRS[:scans]:
        if uncertainty is not None:
            constant = {"predictive_uncertainty": np.full(len(predictions), uncertainty)}
            predictions = replace(predictions, fields={**predictions.fields, **constant})
        live.add_labels(labels)
        live.add_predictions(predictions)


def saved(out):
    return {str(file.parent.relative_to(out)): Result.load(file).scans for file in out.rglob("result.npz")}


def test_every_run_is_saved_and_the_main_report_never_gets_poorer(tmp_path):
    live, folder = monitor(tmp_path, 3)
    play(live, 2, uncertainty=0.5)  # another model
    folder.save(live)
    assert saved(tmp_path) == {".": 3, "runs/001": 2}
    restarted, folder = monitor(tmp_path, 0)
    assert folder.save(restarted) is None
    play(restarted, 4)
    assert folder.save(restarted) == tmp_path
    assert saved(tmp_path) == {".": 4, "runs/001": 2, "runs/002": 3}


def test_a_request_takes_the_main_place_and_keeps_what_was_there(tmp_path):
    live, folder = monitor(tmp_path, 3)
    live.restart("reset")
    play(live, 1)
    folder.save(live, requested=True)
    play(live, 2)
    folder.save(live)
    assert saved(tmp_path) == {".": 2, "runs/001": 3}


def test_the_baseline_stays_and_a_run_that_drifted_is_none(tmp_path):
    live, folder = monitor(tmp_path, 1, uncertainty=0.1)
    folder.save(live)
    before = (tmp_path / "report.json").read_bytes()
    live, folder = monitor(tmp_path, 4, baseline=str(tmp_path), uncertainty=0.9)
    drifted = folder.save(live, requested=True)
    assert (tmp_path / "report.json").read_bytes() == before
    assert "uncertainty" in read_report(drifted).drift
    with pytest.raises(InputError, match="a run that drifted"):
        LiveEvaluation(MonitorSettings(baseline=str(drifted)))


def test_a_full_disk_leaves_the_earlier_report_whole(tmp_path, monkeypatch):
    write_report(monitor(tmp_path, 2)[0].result, tmp_path)
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    write_bytes = type(tmp_path).write_bytes

    def fill_up(path, content):
        return write_bytes(type(path)("/dev/full") if path.name.endswith("report.html") else path, content)

    monkeypatch.setattr(type(tmp_path), "write_bytes", fill_up)
    with pytest.raises(InputError, match=f"into {tmp_path}: No space left"):
        write_report(monitor(tmp_path, 3)[0].result, tmp_path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_retuning_leaves_the_counts_of_a_run_under_one_threshold(tmp_path):
    (live, _), (steady, _) = monitor(tmp_path, 2), monitor(tmp_path, 4)
    live.retune(replace(live.settings.findings, threshold=0.9))
    play(live, 4)
    assert (live.result.settings.findings.threshold, live.result.summary()) == (0.2, steady.result.summary())
    live.restart("reset")
    assert live.result.settings.findings.threshold == 0.9
