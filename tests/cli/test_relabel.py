"""The loop from findings to corrected labels, through the commands."""

import csv
import hashlib
from dataclasses import replace

import numpy as np
import pytest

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
