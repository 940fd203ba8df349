import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest

from ause_ros.core.scan import Scan
from ause_ros.sources.bag_writer import write_bag
from tests.scenes import ause_process, read_report


def session_members(process):
    """The demo's children, by the variable that they inherit."""
    mark, found = f"DEMO_UNDER_TEST={process}\0".encode(), []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [environment.parent.name] * (mark in environment.read_bytes())
        except OSError:
            continue
    return found


@pytest.fixture
def demo(monkeypatch, tmp_path):
    monkeypatch.setenv("DEMO_UNDER_TEST", str(tmp_path))
    yield lambda *arguments: ause_process("demo", *arguments, "--out", tmp_path / "out")
    deadline = time.monotonic() + 30
    while session_members(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert session_members(tmp_path) == []


def test_real_scans_give_the_numbers_of_evaluate(demo, ause, sequence08, tmp_path):
    with demo(sequence08, "--rate=1000") as process:
        printed, _ = process.communicate(timeout=300)
    assert process.returncode == 0, printed
    assert ause("evaluate", sequence08, "--out", tmp_path)[0] == 0
    assert read_report(tmp_path / "out") == read_report(tmp_path)
    assert read_report(tmp_path)["scans"] == {"evaluated": 10, "skipped": 0}


def test_a_bag_whose_stamps_are_all_zero_gives_the_numbers_of_evaluate(demo, ause, street, tmp_path):
    scans = [Scan(s.name, replace(s.points, stamp=0), replace(s.labels, stamp=0)) for s in street[:3]]
    write_bag(scans, tmp_path / "bag")
    with demo(tmp_path / "bag") as process:
        printed, _ = process.communicate(timeout=300)
    assert process.returncode == 0, printed
    assert ause("evaluate", tmp_path / "bag", "--out", tmp_path)[0] == 0
    assert read_report(tmp_path / "out") == read_report(tmp_path)
    assert read_report(tmp_path)["scans"] == {"evaluated": 3, "skipped": 0}


@pytest.mark.parametrize(
    "option", ["--sensor.pose=0,0,1,0,0,0", "--label-classes=nuscenes", "--classes=nuscenes"]
)
def test_the_simulated_street_refuses_settings_for_other_data(ause, tmp_path, option):
    code, printed = ause("demo", option, "--out", tmp_path)
    assert (code, option[2:].partition("=")[0].replace("-", "_") in printed) == (2, True)


def test_the_simulated_street_says_so_and_its_wrong_labels_are_found(demo, tmp_path):
    with demo() as process:
        printed, _ = process.communicate(timeout=300)
    assert (process.returncode, "SIMULATED" in printed) == (0, True), printed
    report = read_report(tmp_path / "out")
    assert (report["sources"], report["scans"]["evaluated"]) == (["simulated street"], 30)
    pairs = {(finding["truth"], finding["predicted"]) for finding in report["confident_errors"][:10]}
    assert pairs >= {("vegetation", "car"), ("fence", "building"), ("building", "vegetation")}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_is_left_behind(demo, tmp_path, how):
    with demo("--rate=2") as process:
        next(line for line in process.stdout if "mean of" in line)
        assert len(session_members(tmp_path)) == 4
        process.send_signal(how)
        process.communicate(timeout=60)
    if how == signal.SIGINT:
        assert (process.returncode, read_report(tmp_path / "out")["partial"]) == (130, True)
