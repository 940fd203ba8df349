"""The loop from findings to corrected labels, through the commands."""

import csv
import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest

from ause_ros.sources.playlist import playlist
from ause_ros.sources.settings import Purpose, SourceSettings
from tests.findings.drives import CLASSES, Block, drive_of
from tests.scenes import read_report

BLOCKS = {
    "place": Block((10, 6, 0), "terrain", "sidewalk", wrong_in=range(8)),
    "object": Block((5, -4, 0), "car", "truck", speed=3, instance=7, wrong_in=range(3, 12)),
    "sensor": Block((2, 0, -1), "bicycle", "road", rides=True, wrong_in=range(0, 12, 2)),
    "rare": Block((20, 6, 0), "fence", "building", wrong_in=range(4, 5)),
    "model's": Block((14, 9, 0), "pole", "trunk"),
    "other terrain": Block((10, 8.5, 0), "terrain", "terrain"),
    "other car": Block((5, -5.2, 0), "car", "car", speed=3, instance=8),
}


def write_drive(folder, posed=True, blocks=BLOCKS):
    for leaf in "velodyne", "labels", "saved/predictions", "saved/uncertainty":
        (folder / leaf).mkdir(parents=True)
    scans = drive_of(blocks.values())
    for scan, points in scans:
        np.vstack([points.xyz, points.xyz[:1] * 0]).T.tofile(folder / "velodyne" / f"{scan.name}.bin")
        (CLASSES.id_of_index[points.truth] | points.instances << 16).tofile(
            folder / "labels" / f"{scan.name}.label"
        )
        predicted = CLASSES.id_of_index[points.predicted].astype("<u4")
        predicted.tofile(folder / "saved/predictions" / f"{scan.name}.label")
        u = points.uncertainty["predictive"]
        names = "confidence,predictive_uncertainty,model_uncertainty,data_uncertainty"
        np.save(folder / "saved/uncertainty" / scan.name, np.rec.fromarrays([1 - u, u, u, u], names=names))
    if posed:
        np.savetxt(folder / "poses.txt", [scan.pose[:3].ravel() for scan, _ in scans])
        (folder / "calib.txt").write_text("Tr: 1 0 0 0 0 1 0 0 0 0 1 0\n")
    return folder


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def judge(folder, verdicts, file=None):
    """Fill in verdicts by labelled class, and save the list as a German Excel would, sorted anew."""
    rows = sorted(rows_of(folder / "findings.csv"), key=lambda row: row["id"])
    with (file or folder / "findings.csv").open("w", encoding="cp1252", newline="") as out:
        writer = csv.writer(out, delimiter=";")
        writer.writerow([name.upper() for name in rows[0]])
        for row in rows:
            row = {**row, "verdict": verdicts.get(row["truth"], ""), "scan": row["scan"].lstrip("0")}
            writer.writerow([cell.replace(".", ",") for cell in row.values()])
    return file or folder / "findings.csv"


def labels_in(folder):
    """(scans, blocks, points)."""
    files = sorted((folder / "labels").glob("*.label"))
    return np.array([np.fromfile(file, "<u4") for file in files]).reshape(len(files), -1, 216)


def digest(folder):
    return hashlib.sha256(b"".join(f.read_bytes() for f in sorted(folder.rglob("*")) if f.is_file())).digest()


@pytest.fixture
def evaluated(ause, tmp_path):
    def run(drive, *options, out=tmp_path / "result"):
        code, printed = ause("evaluate", drive, "--predictions", drive / "saved", "--out", out, *options)
        assert code == 0, printed
        return out

    return run


def test_verdicts_correct_every_scan_and_nothing_else(ause, evaluated, tmp_path):
    drive = write_drive(tmp_path / "drive")
    result, before = evaluated(drive), digest(drive)
    kinds = {
        row["truth"]: (row["kind"], row["scans"], row["verdict"]) for row in rows_of(result / "findings.csv")
    }
    assert kinds == {
        "terrain": ("place", "8", ""),
        "car": ("object", "9", ""),
        "bicycle": ("sensor", "6", ""),
        "fence": ("place", "1", ""),
        "pole": ("place", "12", ""),
    }
    verdicts = {
        "terrain": "Label",
        "car": "Other vehicle",
        "bicycle": "unlabelled",
        "fence": "label",
        "pole": "MODEL",
    }
    code, printed = ause(
        "relabel", drive, result, "--verdicts", judge(result, verdicts), "--out", tmp_path / "new"
    )
    assert code == 0, printed
    expected = np.array([48, 20 | 7 << 16, 0, 50, 80, 72, 10 | 8 << 16])
    assert np.array_equal(labels_in(tmp_path / "new"), np.broadcast_to(expected[:, None], (12, 7, 216)))
    assert "terrain to sidewalk, 2,592 points in 12 scans" in printed
    assert [row["points"] for row in rows_of(tmp_path / "new/changes.csv")] == ["2592"] * 4
    assert digest(drive) == before

    again = evaluated(drive, "--labels", tmp_path / "new", out=tmp_path / "again")
    assert read_report(again)["classes"]["terrain"]["iou"] == pytest.approx(12 / 16)


def test_without_poses_a_verdict_holds_for_its_own_scan(ause, evaluated, tmp_path):
    drive = write_drive(tmp_path / "drive", posed=False)
    result = evaluated(drive)
    code, printed = ause(
        "relabel", drive, result, "--verdicts", judge(result, {"fence": "label"}), "--out", tmp_path
    )
    assert code == 0, printed
    expected = labels_in(drive)
    expected[4, 3] = 50
    assert np.array_equal(labels_in(tmp_path), expected)


def test_a_later_evaluation_leaves_out_what_was_judged_and_keeps_the_verdicts(ause, evaluated, tmp_path):
    drive = write_drive(tmp_path / "drive")
    result = evaluated(drive)
    file = judge(result, {"terrain": "label", "pole": "model"})
    for options in (), ("--findings.verdicts", file):
        evaluated(drive, *options)
        assert {r["truth"]: r["verdict"] for r in rows_of(file) if r["verdict"]} == {
            "terrain": "label",
            "pole": "model",
        }
    assert {finding["truth"] for finding in read_report(result)["confident_errors"]} == {
        "car",
        "bicycle",
        "fence",
    }
    assert ause("relabel", drive, result, "--verdicts", file, "--out", tmp_path / "new")[0] == 0
    assert (labels_in(tmp_path / "new")[:, 0] == 48).all()


def test_what_relabel_refuses(ause, evaluated, tmp_path):
    drive = write_drive(tmp_path / "drive")
    other = write_drive(
        tmp_path / "other", blocks={**BLOCKS, "place": replace(BLOCKS["place"], at=(9, 6, 0))}
    )
    result, before, out = evaluated(drive), digest(drive), tmp_path / "new"

    def refusal(source, verdicts, out=out):
        code, printed = ause("relabel", source, result, "--verdicts", verdicts, "--out", out)
        assert code == 2
        return printed

    good, typed = judge(result, {"terrain": "label"}, tmp_path / "good.csv"), tmp_path / "typed.csv"
    assert "never overwritten" in refusal(drive, good, out=drive)
    assert "that this result was made from" in refusal(other, good)
    assert "has no verdicts" in refusal(drive, result / "findings.csv")
    assert "no class 'lable'" in refusal(drive, judge(result, {"terrain": "lable"}, typed))
    typed.write_text("id,verdict\nF-12345678,label\n")
    assert "line 2 of the verdicts: this result has no finding F-12345678" in refusal(drive, typed)
    assert (digest(drive), list(out.glob("*"))) == (before, [])


def test_one_drive_of_a_merged_result_is_corrected_alone(ause, evaluated, tmp_path):
    moved = {name: replace(block, at=np.add(block.at, (0, 0, 0.01))) for name, block in BLOCKS.items()}
    first, second = write_drive(tmp_path / "a"), write_drive(tmp_path / "b", blocks=moved)
    parts = [evaluated(drive, out=drive / "result") for drive in (first, second)]
    assert ause("merge", *parts, "--out", tmp_path / "all")[0] == 0
    (row,) = (
        r for r in rows_of(tmp_path / "all/findings.csv") if r["truth"] == "car" and r["scan"][0] == "b"
    )
    (verdicts := tmp_path / "verdicts.csv").write_text(f"id,verdict\n{row['id']},label\n")
    for sources, out in ((second,), tmp_path / "one"), ((first, second), tmp_path / "both"):
        assert ause("relabel", *sources, tmp_path / "all", "--verdicts", verdicts, "--out", out)[0] == 0
    assert (labels_in(tmp_path / "one")[:, 1] == 18 | 7 << 16).all()
    written = [
        np.fromfile(tmp_path / f"both/labels/{name}/000000.label", "<u4")[216] & 0xFFFF for name in "ab"
    ]
    assert written == [10, 18]


def test_a_bag_with_tf_gives_the_same_findings_and_corrections(ause, evaluated, tmp_path):
    drive, bag = write_drive(tmp_path / "drive"), tmp_path / "drive.mcap"
    assert ause("convert", drive, bag)[0] == 0
    stamps = [scan.name for scan in playlist([bag], SourceSettings(), Purpose())[0]]
    for file in sorted((drive / "saved").glob("*/*")):
        (tmp_path / "saved" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / "saved" / file.parent.name / (stamps[int(file.stem)] + file.suffix))
    assert ause("evaluate", bag, "--predictions", tmp_path / "saved", "--out", tmp_path / "bag")[0] == 0
    verdicts = judge(evaluated(drive), {"terrain": "label"})
    assert {row["id"] for row in rows_of(tmp_path / "bag/findings.csv")} == {
        finding["id"] for finding in read_report(tmp_path / "result")["confident_errors"]
    }
    code, printed = ause("relabel", bag, tmp_path / "bag", "--verdicts", verdicts, "--out", tmp_path / "new")
    assert code == 0, printed
    expected = labels_in(drive)
    expected[:, 0] = 48
    assert np.array_equal(labels_in(tmp_path / "new"), expected)
