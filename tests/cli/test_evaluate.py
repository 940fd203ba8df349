import csv
import json
import shutil
import signal
import subprocess
import sys
import threading
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import yaml

from ause_ros import AuseMeter
from ause_ros.core.classes import ClassSet
from tests.scenes import ause_process, cloud_of, noisy_pair, points_of, read_report, write_sequence
from tests.sources.test_sources import ros2_bag

FIGURES = (
    "classes",
    "all",
    "confusion",
    "range_bands",
    "confident_errors",
    "class_pairs",
    "worst_scans",
    "scans",
    "scans_digest",
)


def figures(folder, keys=FIGURES):
    report = read_report(folder)
    return {key: report[key] for key in keys}


@pytest.fixture(scope="module")
def whole(street_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    with ause_process("evaluate", street_folder, "--out", out) as process:
        printed, _ = process.communicate()
    assert process.returncode == 0, printed
    return out


def test_it_gives_the_python_apis_numbers(whole, street, segmenter):
    meter, indices = AuseMeter(20), segmenter.classes.indices
    for scan in street:
        result = segmenter(points_of(scan))
        meter.update(indices(scan.labels.field("label")), indices(result.label), result.model)
    report, scores = read_report(whole), meter.compute()
    car = report["classes"]["car"]
    assert (car["iou"], car["support"], car["ause"]["model"]) == (
        scores.iou[1],
        scores.support[1],
        scores.ause[1],
    )
    assert (report["format"], report["scans"], report["segmenter"]["seed"]) == (
        1,
        {"evaluated": 4, "skipped": 0},
        0,
    )


def test_exported_findings_point_at_their_labels(whole, street):
    finding = json.loads((whole / "findings.json").read_text())["findings"][0]
    classes, labels = ClassSet.load(), street[int(finding["scan"])].labels.field("label")
    assert set(classes.indices(labels[finding["indices"]])) == {classes.index(finding["truth"])}


def test_a_converted_bag_gives_the_same(ause, whole, street_folder, tmp_path):
    assert ause("convert", street_folder, tmp_path / "bag")[0] == 0
    assert ause("evaluate", tmp_path / "bag", "--out", tmp_path)[0] == 0
    assert figures(tmp_path, FIGURES[:4]) == figures(whole, FIGURES[:4])


def test_predictions_on_disk_score_the_same_without_torch_or_ros(ause, whole, street_folder, tmp_path):
    assert ause("segment", street_folder, "--out", tmp_path)[0] == 0
    assert np.fromfile(tmp_path / "sequences/42/predictions/000000.label", "<u4").max() <= 81
    program = "import sys; sys.modules.update(torch=None, rclpy=None); import ause_ros.__main__"
    subprocess.run(
        [
            sys.executable,
            "-c",
            program,
            "evaluate",
            street_folder,
            "--predictions",
            tmp_path,
            "--out",
            tmp_path,
        ],
        check=True,
    )
    assert figures(tmp_path) == figures(whole)
    demo = subprocess.run([sys.executable, "-c", program, "demo"], capture_output=True, text=True)
    assert (demo.returncode, "source a ROS installation" in demo.stderr) == (2, True)
    (tmp_path / "sequences/42/uncertainty/000002.npy").unlink()
    assert "never overwritten" in ause("segment", street_folder, "--out", tmp_path)[1]


def test_parts_merge_into_what_several_sources_give(ause, street, whole, tmp_path):
    parts = [write_sequence(street[:1], tmp_path / "a"), write_sequence(street[1:], tmp_path / "b")]
    for part in parts:
        ause("evaluate", part, "--out", part / "out")
    assert ause("merge", *(part / "out" for part in parts), "--out", tmp_path / "merged")[0] == 0
    assert ause("evaluate", *parts, "--out", tmp_path / "both")[0] == 0
    assert read_report(tmp_path / "merged") == read_report(tmp_path / "both")
    merged, one_source = read_report(tmp_path / "merged"), read_report(whole)
    for report in merged, one_source:  # these two depend on where one source ends and the next begins
        for entry in [*report["classes"].values(), report["all"]]:
            del entry["interval"], entry["thresholds"]
    assert [merged[key] for key in FIGURES[:4]] == [one_source[key] for key in FIGURES[:4]]
    assert "would count twice" in ause("merge", whole, tmp_path / "both", "--out", tmp_path)[1]


@mock.patch.dict("os.environ")  # Dask sets OMP_NUM_THREADS, which later tests' processes would inherit
def test_a_cluster_that_loses_a_worker_gives_the_same(ause, whole, street_folder, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster:
        killed, stop = [], threading.Event()

        def kill_a_busy_worker():
            while not killed and not stop.wait(0.005):
                workers = list(cluster.scheduler.workers.values())
                if any(
                    group.states["memory"] + group.states["forgotten"]
                    for group in list(cluster.scheduler.task_groups.values())
                ):
                    killed.extend([worker.name for worker in workers if worker.processing][:1])
            for name in killed:
                cluster.workers[name].process.process._process.kill()

        (killer := threading.Thread(target=kill_a_busy_worker)).start()
        code, printed = ause(
            "evaluate", street_folder, "--scheduler", cluster.scheduler_address, "--out", tmp_path
        )
        stop.set()
        killer.join()
    assert (code, len(killed)) == (0, 1), printed
    assert read_report(tmp_path) == read_report(whole)


def test_bad_scans_are_named_and_keyframes_are_no_failure(ause, street_folder, tmp_path):
    folder = shutil.copytree(street_folder, tmp_path / "copy")
    (folder / "labels/000000.label").unlink()
    assert ause("evaluate", folder, "--out", tmp_path)[0] == 0
    (folder / "velodyne/000001.bin").write_bytes(b"12345")
    (folder / "labels/000002.label").write_bytes(b"1234")
    code, printed = ause("evaluate", folder, "--out", tmp_path)
    assert (code, "000001.bin has 5 bytes" in printed, "000002.label has 4 bytes" in printed) == (
        3,
        True,
        True,
    )
    assert read_report(tmp_path)["scans"] == {"evaluated": 1, "skipped": 2, "unlabelled": 1}


def test_nothing_to_score_is_an_error_and_no_report(ause, street_folder, tmp_path):
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/velodyne").symlink_to(street_folder / "velodyne")
    for arguments, cause in [
        ([tmp_path / "bare"], "has no labels"),
        ([tmp_path / "none"], "no such path"),
        ([street_folder, street_folder], "given twice"),
        ([street_folder, "--label-classes=nuscenes-as-semantickitti"], "not in the class set"),
        ([street_folder, "--gate=ause=1"], "cannot read the gate"),
    ]:
        code, printed = ause("evaluate", *arguments, "--out", tmp_path / "out")
        assert (code, cause in printed) == (2, True), printed
    assert not (tmp_path / "out").exists()


def test_ctrl_c_keeps_a_partial_report(ause, street_folder, tmp_path, monkeypatch):
    from ause_ros.evaluation import offline as evaluate

    for leaf, suffix in ("velodyne", "bin"), ("labels", "label"):
        (tmp_path / leaf).mkdir()
        for number in range(200):
            (tmp_path / leaf / f"{number:06}.{suffix}").symlink_to(street_folder / leaf / f"000000.{suffix}")
    add = evaluate._add

    def add_then_interrupt(evaluator, segmenter, task, record):
        add(evaluator, segmenter, task, record)
        if task.scan.name == "000002":
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(evaluate, "_add", add_then_interrupt)
    assert ause("evaluate", tmp_path, "--out", tmp_path)[0] == 130
    assert read_report(tmp_path)["partial"]
    assert 3 <= read_report(tmp_path)["scans"]["evaluated"] < 200


def test_autowares_cloud_with_names_that_must_stay_text(ause, tmp_path):
    names = ["=1+1", "<script>alert(1)</script>", "[/bold]車"]
    classes = {name: {"ids": [number], "colour": [9, 9, 9]} for number, name in enumerate(names)}
    (tmp_path / "set.yaml").write_text(yaml.safe_dump({"classes": classes, "ignored": [255]}))
    params = (Path(__file__).parents[2] / "config/autoware.yaml").read_text()
    (tmp_path / "params.yaml").write_text(
        params.replace("classes: autoware", f"classes: {tmp_path / 'set.yaml'}")
    )
    predictions, labels = noisy_pair(0)
    xyz, ids = np.column_stack(labels.xyz()), (predictions.field("label") // 30).astype(np.uint8)
    ids[:10], truth = 255, labels.field("label") // 30
    cloud = cloud_of(
        xyz,
        class_id=ids,
        probability=predictions.field("confidence"),
        entropy=3 * predictions.field("data_uncertainty"),
    )
    bag = ros2_bag(tmp_path / "<i>bag", [("/ptv3", cloud), ("/truth", cloud_of(xyz, label=truth))])
    code, printed = ause("evaluate", bag, "--params", tmp_path / "params.yaml", "--out", tmp_path)
    assert (code, names[2] in printed) == (0, True), printed
    assert (
        read_report(tmp_path)["classes"]["=1+1"]["iou"]
        == ((ids == 0) & (truth == 0)).sum() / ((ids == 0) | (truth == 0)).sum()
    )
    with (tmp_path / "report.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["class"] for row in csv.DictReader(file)} == {"'=1+1", *names[1:], "all"}
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert tags.count("script") == 1  # the page's own
    assert names[1] in texts
    assert any(text.startswith("<i>bag") for text in texts)


@pytest.fixture(scope="module")
def recorded_bag(tmp_path_factory):
    pairs = [noisy_pair(number, (number + 1) * 10**8, size=500) for number in range(40)]
    messages = [
        message for predictions, labels in pairs for message in (("/p", predictions), ("/truth", labels))
    ]
    return ros2_bag(tmp_path_factory.mktemp("recorded") / "bag", messages)


def test_a_hang_up_is_saved_beside_a_complete_report(ause, recorded_bag, tmp_path):
    assert ause("evaluate", recorded_bag, "--out", tmp_path)[0] == 0
    program = """
import os, time, ause_ros.evaluation.offline as offline
add = offline._add
def add_then_hang_up(evaluator, segmenter, task, record):
    add(evaluator, segmenter, task, record)
    if task.info.number == 2:
        os.kill(os.getpid(), 1)
    time.sleep(0.1)
offline._add = add_then_hang_up
import ause_ros.__main__
"""
    done = subprocess.run([sys.executable, "-c", program, "evaluate", recorded_bag, "--out", tmp_path])
    complete, partial = read_report(tmp_path), read_report(tmp_path / "partial")
    assert (done.returncode, complete["scans"]["evaluated"], partial["partial"]) == (130, 40, True)
    assert complete["topics"] == {"bag": {"predictions": "/p", "labels": "/truth"}}


def test_labels_alone_give_iou_and_say_what_ause_needs(ause, street, street_folder, tmp_path):
    for scan in street:
        truth = scan.labels.field("label").astype("<u4") & 0xFFFF
        np.where(truth == 10, 18, truth).astype("<u4").tofile(tmp_path / f"{scan.name}.label")
    arguments = "evaluate", street_folder, "--predictions", tmp_path, "--out", tmp_path / "out"
    code, printed = ause(*arguments, "--gate=road:recall>=1", "--gate=road:ause<1")
    printed, report = " ".join(printed.split()), read_report(tmp_path / "out")
    assert (code, "recall>=1 passed" in printed, "there is no AUSE" in printed) == (1, True, True), printed
    assert (report["classes"]["car"]["iou"], report["classes"]["road"]["ause"]) == (0, {"predictive": None})
    assert [(pair["truth"], pair["predicted"]) for pair in report["class_pairs"]] == [("car", "truck")]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--classes=nuscenes", "a model predicts its own classes"),
        ("--waive=car", "no effect without --gate"),
        ("--gate=iou_change>0", "needs two reports"),
        ("--gate=cra:iou>0", "no class 'cra'"),
    ],
)
def test_an_option_without_effect_is_refused_before_the_work(ause, street_folder, tmp_path, option, cause):
    code, printed = ause("evaluate", street_folder, option, "--out", tmp_path / "out")
    assert (code, cause in printed, (tmp_path / "out").exists()) == (2, True, False), printed


@pytest.mark.parametrize(
    ("promise", "code", "said"), [(0.7, 0, "70% holds"), (0.95, 1, "car: promised 95%, getting 7")]
)
def test_a_promise_is_told_and_can_be_a_gate(ause, tmp_path, promise, code, said):
    predictions, labels = noisy_pair(0)
    trusting = predictions.with_fields(**predictions.fields, trusted=np.ones(len(predictions), np.uint8))
    bag = ros2_bag(tmp_path / "bag", [("/p", trusting), ("/truth", labels)])
    found, printed = ause("evaluate", bag, f"--promise={promise}", "--gate=promise", "--out", tmp_path)
    assert (found, said in printed, "100% of the points are trusted" in printed) == (code, True, True), (
        printed
    )
